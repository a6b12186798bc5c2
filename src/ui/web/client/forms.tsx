import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { getErrorMessage } from "../../../core/errors.ts";
import { Card, type ParentProps } from "../../report/components/primitives.tsx";
import type { ItemRow } from "../../view-model/item-rows.ts";
import { formatDelivery } from "../../view-model/labels.ts";
import type { Report } from "../../view-model/report.ts";
import type { PendingApproval, PendingQuestion } from "../../view-model/summary.ts";
import type { Action } from "../routes.ts";
import { sendAction } from "./api.ts";

/** Longer than a double click. */
const CLICK_GUARD_MS = 1000;

interface ReportProps {
  report: Report;
}

interface Sender {
  /** Resolves to whether the server accepted `action`. */
  send(action: Action): Promise<boolean>;
  phase: "idle" | "sending" | "sent" | "failed";
  message?: string;
}

function useSender(run: string): Sender {
  const [state, setState] = useState<Omit<Sender, "send">>({ phase: "idle" });
  const send = async (action: Action): Promise<boolean> => {
    setState({ phase: "sending" });
    try {
      setState({ phase: "sent", message: formatDelivery((await sendAction(run, action)).live) });
      return true;
    } catch (error) {
      setState({ phase: "failed", message: getErrorMessage(error) });
      return false;
    }
  };
  return { send, ...state };
}

const isSubmitted = ({ phase }: Sender): boolean => phase === "sending" || phase === "sent";

/** Text state in session storage, so that it survives a reload, a collapsed row and a visit to another run. */
function useDraft(key: string): [string, (text: string) => void] {
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? "");
  const saveText = (newText: string): void => {
    sessionStorage.setItem(key, newText);
    setText(newText);
  };
  return [text, saveText];
}

/** A text input whose content is cleared only when the server has accepted it. `children` precede the input. */
function TextForm(
  props: {
    draftKey: string;
    label: string;
    submitLabel: string;
    isOptional?: boolean;
    sender: Sender;
    createAction(text: string): Action;
  } & ParentProps,
): VNode {
  const [text, setText] = useDraft(props.draftKey);
  const { send, phase, message } = props.sender;
  const onSubmit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (phase !== "sending" && (await send(props.createAction(text)))) setText("");
  };
  return (
    <form class="text-form" onSubmit={onSubmit}>
      {props.children}
      <span class="field">
        <input
          required={!props.isOptional}
          aria-label={props.label}
          placeholder={props.label}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button type="submit">{props.submitLabel}</button>
      </span>
      <p role="status" class={phase === "failed" ? "bad" : "muted"}>
        {message}
      </p>
    </form>
  );
}

/**
 * A button that answers a request in one click. When a request is resolved, the next one moves under the pointer, so
 * the button ignores the second click of a double click, and is disabled briefly after the list of requests changes.
 */
function ChoiceButton(props: { sender: Sender; action: Action; primary?: boolean } & ReportProps & ParentProps): VNode {
  const { report, sender, action } = props;
  const requests = [...report.questions.map(({ id }) => id), ...report.approvals.map(({ changeHash }) => changeHash)];
  const requestsKey = requests.join();
  const [settledKey, setSettledKey] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettledKey(requestsKey), CLICK_GUARD_MS);
    return () => clearTimeout(timer);
  }, [requestsKey]);
  return (
    <button
      type="button"
      class={props.primary ? "primary" : undefined}
      disabled={settledKey !== requestsKey || isSubmitted(sender)}
      onClick={(event) => event.detail <= 1 && sender.send(action)}
    >
      {props.children}
    </button>
  );
}

export function ReplyForm({ report, question }: { question: PendingQuestion } & ReportProps): VNode {
  const sender = useSender(report.run);
  const draftKey = `${report.run}/reply/${question.id}`;
  const createReply = (text: string): Action => ({ kind: "reply", question: question.id, text });
  if (question.kind === "approval")
    return (
      <TextForm
        draftKey={draftKey}
        label="Or deny it, and say why"
        submitLabel="Deny"
        isOptional
        sender={sender}
        createAction={(reason) => ({ kind: "deny", question: question.id, reason })}
      >
        <ChoiceButton report={report} sender={sender} action={createReply("yes")} primary>
          Approve
        </ChoiceButton>
      </TextForm>
    );
  return (
    <TextForm draftKey={draftKey} label="Your answer" submitLabel="Reply" sender={sender} createAction={createReply}>
      {question.choices.map((choice) => (
        <ChoiceButton key={choice} report={report} sender={sender} action={createReply(choice)}>
          {choice}
        </ChoiceButton>
      ))}
    </TextForm>
  );
}

export function ApprovalForm({ report, approval }: { approval: PendingApproval } & ReportProps): VNode {
  const { item, changeHash } = approval;
  const sender = useSender(report.run);
  return (
    <TextForm
      draftKey={`${report.run}/approval/${item}`}
      label="Or reject it, and say why"
      submitLabel="Reject"
      sender={sender}
      createAction={(reason) => ({ kind: "reject", item, reason })}
    >
      <ChoiceButton report={report} sender={sender} action={{ kind: "approve", item, changeHash }} primary>
        Approve
      </ChoiceButton>
    </TextForm>
  );
}

export function RejectForm({ report: { run }, row }: { row: ItemRow } & ReportProps): VNode {
  return (
    <TextForm
      draftKey={`${run}/reject/${row.id}`}
      label="What should change?"
      submitLabel={row.children ? "Reject all" : "Reject"}
      sender={useSender(run)}
      createAction={(reason) => ({ kind: "reject", item: row.id, reason })}
    />
  );
}

export function GuidanceForm({ report: { run } }: ReportProps): VNode {
  return (
    <Card title="Steer">
      <TextForm
        draftKey={`${run}/steer`}
        label="Guidance for the model"
        submitLabel="Send"
        sender={useSender(run)}
        createAction={(text) => ({ kind: "steer", text })}
      />
    </Card>
  );
}

export function StopButton({ report: { run } }: ReportProps): VNode {
  const sender = useSender(run);
  return (
    <>
      {sender.phase === "failed" && (
        <span role="alert" class="bad">
          {sender.message}
        </span>
      )}
      <button
        type="button"
        disabled={isSubmitted(sender)}
        title="Saves the state, so that the run can be resumed"
        onClick={() => sender.send({ kind: "stop" })}
      >
        {isSubmitted(sender) ? "Stopping…" : "Stop"}
      </button>
    </>
  );
}
