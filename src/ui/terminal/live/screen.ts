import type { TerminalWriter } from "../writer.ts";

const FRAME_MS = 100;
/** While a window is being resized, the terminal reports each size with a delay. */
const RESIZE_DEBOUNCE_MS = 500;
const SAVE_CURSOR = "\u001b7";
const RESTORE_CURSOR = "\u001b8";
/** Erases from the second column, because tmux copies the screen to its history when all of it is erased. */
const ERASE_BELOW = "\r\u001b[2K \u001b[J\r";
const moveCursorUp = (rows: number): string => (rows > 0 ? `\u001b[${rows}A` : "");

/**
 * Draws scrolling lines above a panel that is redrawn in place, with one write per frame. Between frames the cursor is
 * at the top of the panel and its position is saved, because an echoed Enter or a narrower window would invalidate a
 * count of rows.
 */
export class Screen {
  #pending: string[] = [];
  #isCursorSaved = false;
  #resizedAt = 0;
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly writer: TerminalWriter,
    private readonly renderPanel: () => string[],
  ) {}

  get isShowing(): boolean {
    return this.#timer !== undefined;
  }

  print(lines: string[]): void {
    if (this.isShowing) this.#pending.push(...lines);
    else this.writer.write(lines);
  }

  show(): void {
    if (this.isShowing) return;
    // Node runs timers before signal handlers, and a pending resize must be handled before the frame.
    this.#timer = setInterval(() => setImmediate(this.#drawFrame), FRAME_MS).unref();
    process.on("SIGWINCH", this.#onResize).on("SIGTSTP", this.#suspend);
  }

  /** Erases the panel, so that a prompt or the summary can use the terminal. */
  hide(): void {
    if (!this.isShowing) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    process.off("SIGWINCH", this.#onResize).off("SIGTSTP", this.#suspend);
    this.#draw([]);
  }

  /** Reflow moves the cursor but not its saved position. The panel stays hidden until the size is stable. */
  readonly #onResize = (): void => {
    this.#isCursorSaved = false;
    this.#resizedAt = Date.now();
    this.#draw([]);
  };

  /** Handles Ctrl-Z. `hide` removes this listener, so sending SIGTSTP again stops the process. */
  readonly #suspend = (): void => {
    this.hide();
    process.kill(process.pid, "SIGTSTP");
    this.show();
  };

  readonly #drawFrame = (): void => {
    // A terminal that reports no size gets only the scrolling lines.
    const knowsSize = this.writer.stream.columns && Date.now() - this.#resizedAt > RESIZE_DEBOUNCE_MS;
    if (this.isShowing) this.#draw(knowsSize ? this.renderPanel() : []);
  };

  #draw(panel: string[]): void {
    const { writer } = this;
    const rows = panel.slice(1 - writer.height).map((row) => writer.truncateLine(row));
    const lines = this.#pending.splice(0).map((line) => `${line}\n`);
    const erase = (this.#isCursorSaved ? RESTORE_CURSOR : "") + ERASE_BELOW;
    const saveCursor = rows.length > 0 ? `\r${moveCursorUp(rows.length - 1)}${SAVE_CURSOR}` : "";
    writer.stream.write(erase + lines.join("") + rows.join("\n") + saveCursor);
    this.#isCursorSaved = rows.length > 0;
  }
}
