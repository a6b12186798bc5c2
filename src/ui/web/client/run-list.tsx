import type { VNode } from "preact";
import { Badge, Disclosure } from "../../report/components/primitives.tsx";
import { joinParts } from "../../view-model/format.ts";
import type { RunRow } from "../../view-model/run-rows.ts";
import { useResource } from "./api.ts";

/** Returns the URL of this page for `run`. */
export function getRunUrl(run: string): string {
  const parameters = new URLSearchParams(location.search);
  parameters.set("run", run);
  return `?${parameters}`;
}

/** A drop-down list of the workspace's runs. It is fetched when it opens, and again when `version` changes. */
export function RunMenu(props: { currentRun: string; version: string }): VNode {
  return (
    <Disclosure kind="menu" summary="Runs">
      <RunList {...props} />
    </Disclosure>
  );
}

function RunList({ currentRun, version }: { currentRun: string; version: string }): VNode {
  const rows = useResource<RunRow[]>("runs", version);
  return (
    <nav aria-label="Runs">
      {rows?.map(({ id, title, status, verified, started }) => (
        <a key={id} href={getRunUrl(id)} aria-current={id === currentRun ? "page" : undefined}>
          <span class="grow">
            <strong class="clamp">{title}</strong>
            <span class="muted">{joinParts(started, verified && `${verified} verified`)}</span>
          </span>
          <Badge severity={status.severity}>{status.title}</Badge>
        </a>
      )) ?? <p class="empty">Loading…</p>}
    </nav>
  );
}
