const subtotal = Number(new URLSearchParams(location.search).get("cart"));
const discount = subtotal >= 100 ? subtotal / 10 : 0;

for (const [id, dollars] of Object.entries({ subtotal, discount, total: subtotal - discount })) {
  document.getElementById(id).textContent = `$${dollars.toFixed(2)}`;
}
