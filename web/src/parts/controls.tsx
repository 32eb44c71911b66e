import { useState } from "preact/hooks";
import { go, type Address, type Parameters } from "../address";
import { download } from "../api";
import { localTime, number, timeOf } from "../format";
import type { View } from "../view";

export function Choice({
  label,
  value,
  options,
  choose,
}: {
  label: string;
  value: string;
  options: Record<string, string>;
  choose: (value: string) => void;
}) {
  return (
    <label>
      {label}
      <select value={value} onChange={(event) => choose(event.currentTarget.value)}>
        {Object.entries(options).map(([name, text]) => (
          <option key={name} value={name}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function TimeField({
  label,
  value,
  choose,
}: {
  label: string;
  value?: string | null;
  choose: (time: string) => void;
}) {
  const take = (text: string) => {
    // A year that is half typed is no wish yet.
    if (text >= "2000") choose(timeOf(Date.parse(text) / 1000));
  };
  return (
    <label>
      {label}
      <input
        type="datetime-local"
        value={localTime(value ?? "").slice(0, 16)}
        onChange={(event) => take(event.currentTarget.value)}
      />
    </label>
  );
}

const RANGES = {
  "": "All the data",
  "1h": "Latest hour",
  "24h": "Latest day",
  "7d": "Latest 7 days",
  "30d": "Latest 30 days",
  custom: "From … to …",
};

export function Range({ address, about }: View) {
  const custom = Boolean(address.get("from") ?? address.get("to"));
  const choose = (range: string) =>
    go(
      address.with(
        range === "custom"
          ? { latest: null, from: about.from, to: about.to }
          : { latest: range, from: null, to: null },
      ),
    );
  return (
    <>
      <Choice
        label="Range"
        value={custom ? "custom" : (address.get("latest") ?? "")}
        options={RANGES}
        choose={choose}
      />
      {custom && (
        <TimeField
          label="From"
          value={address.get("from")}
          choose={(from) => go(address.with({ from }), true)}
        />
      )}
      {custom && (
        <TimeField
          label="To"
          value={address.get("to")}
          choose={(to) => go(address.with({ to }), true)}
        />
      )}
    </>
  );
}

export function optionsOf(names: string[], text = (name: string) => name): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, text(name)]));
}

export function Filters({ address, about }: View) {
  const [key, setKey] = useState("project");
  const [value, setValue] = useState("");
  const keys = about.keys.filter(
    (name) => address.page === "usage" || !["hour", "day", "month"].includes(name),
  );
  const add = (event: Event) => {
    event.preventDefault();
    go(address.with({ where: [...new Set([...address.where, `${key}=${value.trim()}`])] }));
    setValue("");
  };
  return (
    <>
      <form class="filter" onSubmit={add}>
        <Choice label="Only" value={key} options={optionsOf(keys)} choose={setKey} />
        <input
          aria-label={`The ${key} to keep`}
          placeholder="is exactly…"
          required
          value={value}
          onInput={(event) => setValue(event.currentTarget.value)}
        />
        <button>Filter</button>
      </form>
      {address.where.map((filter) => (
        <a
          key={filter}
          class="chip"
          aria-label={`Remove the filter ${filter}`}
          href={address.with({ where: address.where.filter((other) => other !== filter) })}
        >
          {filter.replace("=", ": ")} ✕
        </a>
      ))}
    </>
  );
}

export function Scope(view: View) {
  return (
    <div class="controls">
      <Range {...view} />
      <Filters {...view} />
    </div>
  );
}

export function Pager({ address, size, total }: { address: Address; size: number; total: number }) {
  const { offset } = address;
  if (offset === 0 && total <= size) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {offset > 0 && (
        <a href={address.with({ offset: Math.max(Math.min(offset, total) - size, 0) || null })}>
          ← Previous
        </a>
      )}
      <span>
        {offset < total
          ? `${number(offset + 1)} to ${number(Math.min(offset + size, total))}`
          : "Past the last"}{" "}
        of {number(total)}
      </span>
      {offset + size < total && <a href={address.with({ offset: offset + size })}>Next →</a>}
    </nav>
  );
}

export function Download({
  route,
  parameters,
  format = "csv",
}: {
  route: string;
  parameters: Parameters;
  format?: "csv" | "html" | "focus";
}) {
  const name = `Download ${format.toUpperCase()}`;
  const [label, setLabel] = useState(name);
  const start = () => {
    setLabel("Downloading…");
    download(route, parameters, format).then(
      () => setLabel(name),
      () => setLabel("It failed. Try again"),
    );
  };
  return <button onClick={start}>{label}</button>;
}

export function Tabs({
  address,
  label,
  pages,
}: {
  address: Address;
  label: string;
  pages: Record<string, string>;
}) {
  return (
    <nav class="tabs" aria-label={label}>
      {Object.entries(pages).map(([page, name]) => (
        <a
          key={page}
          href={address.to(page)}
          aria-current={page === address.page ? "page" : undefined}
        >
          {name}
        </a>
      ))}
    </nav>
  );
}
