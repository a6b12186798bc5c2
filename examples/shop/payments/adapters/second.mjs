export async function pay(payment) {
  if (!Number.isInteger(payment.cents)) throw new Error("The second API takes whole cents.");
  return (await fetch("http://127.0.0.1:8301/v2", { method: "POST", body: JSON.stringify(payment) })).json();
}
