export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

export const sumBy = <Element>(list: readonly Element[], getValue: (element: Element) => number): number =>
  list.reduce((total, element) => total + getValue(element), 0);
