const THRESHOLD = 100;
const RATE = 0.1;

/** Dollars off a cart. */
export const discount = (subtotal) => (subtotal >= THRESHOLD ? Math.round(subtotal * RATE * 100) / 100 : 0);
