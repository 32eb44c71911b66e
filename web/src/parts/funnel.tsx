// From installed to productive. Each bar ends in what was lost on the way to it.

import { hours, percent, title } from "../format";
import type { Account, Loss, Report } from "../types";
import { behind, isOfHolders, type View } from "../view";
import { MEANINGS } from "../words";

const STAGES: { kept: Account; lost?: Loss; unknown?: Account }[] = [
  { kept: "installed" },
  { kept: "available", lost: "unavailable" },
  { kept: "allocated", lost: "unallocated" },
  { kept: "used", lost: "idle", unknown: "unmeasured" },
  { kept: "productive", lost: "underfilled", unknown: "ungraded" },
];

export function Funnel({ view, report }: { view: View; report: Report }) {
  const all = report.gpu_hours;
  const part = (figure: string, kind: string, value: number) =>
    value > 0 && (
      <a
        key={figure}
        class={`part ${kind}`}
        style={{ width: `${(100 * value) / all.installed}%` }}
        href={behind(view, figure)}
        tabIndex={-1}
        aria-hidden="true"
        title={`${title(figure)}: ${hours(value)} GPU-hours`}
      />
    );
  const named = (account: Account) => (
    <a href={behind(view, account)} title={MEANINGS[account]}>
      <i class={`swatch ${account}`} />
      <span data-figure={account}>{hours(all[account])}</span> {account}
    </a>
  );

  return (
    <ol class="funnel">
      {(isOfHolders(view) ? STAGES.slice(2) : STAGES).map(({ kept, lost, unknown }) => {
        const causes = lost ? Object.entries(report.causes[lost]).sort((a, b) => b[1] - a[1]) : [];
        const hidden = unknown ? all[unknown] : 0;
        // With nothing measured, zero would be a claim.
        const blind =
          (kept === "used" || kept === "productive") &&
          all[kept] + (lost ? all[lost] : 0) === 0 &&
          hidden + all.unmeasured > 0;
        const floor = kept === "used" && hidden > all.allocated / 10 ? "≥ " : "";
        return (
          <li key={kept}>
            <div class="stage">
              <strong>{title(kept)}</strong>
              <span class="quiet">{MEANINGS[kept]}</span>
            </div>
            <a class="amount" href={behind(view, kept)}>
              <strong>{blind ? "unknown" : floor + percent(all[kept] / all.installed)}</strong>
              <span class="quiet" hidden={blind}>
                <span data-figure={kept}>{hours(all[kept])}</span> h
              </span>
            </a>
            <div class="bar">
              {part(kept, kept === "productive" ? kept : "kept", all[kept])}
              {lost && causes.map(([cause, value]) => part(`${lost}_${cause}`, lost, value))}
              {unknown && part(unknown, unknown, all[unknown])}
            </div>
            {lost && !(lost === "unallocated" && isOfHolders(view)) && (
              <p class="losses">
                {!blind && <strong>{named(lost)}</strong>}
                {causes.map(([cause, value]) => (
                  <a
                    key={cause}
                    class="quiet"
                    href={behind(view, `${lost}_${cause}`)}
                    title={MEANINGS[cause]}
                  >
                    {cause.replaceAll("_", " ")}{" "}
                    <span data-figure={`${lost}_${cause}`}>{hours(value)}</span>
                  </a>
                ))}
                {unknown && all[unknown] > 0 && <strong>{named(unknown)}</strong>}
              </p>
            )}
          </li>
        );
      })}
    </ol>
  );
}
