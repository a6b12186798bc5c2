export interface Spend {
  turns: number;
  tokens: number;
  ms: number;
  /** US dollars. */
  cost: number;
}

export type Limits = Partial<Spend>;

export interface Budget {
  run: Limits;
  item: Limits;
}
