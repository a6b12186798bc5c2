export async function send(kind, dollars) {
  const body = JSON.stringify({ kind, dollars });
  return (await fetch("http://127.0.0.1:8301/v1", { method: "POST", body })).json();
}
