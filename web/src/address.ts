// All that a view shows is in its address.

import { useEffect, useState } from "preact/hooks";

export type Parameters = Record<string, string | number | string[] | null | undefined>;

export function queryOf(parameters: Parameters): string {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) {
      if (value != null && value !== "") query.append(name, String(value));
    }
  }
  return query.size > 0 ? `?${query}` : "";
}

export class Address {
  readonly page = location.pathname.split("/").pop() ?? "";
  private readonly query = new URLSearchParams(location.search);

  get(name: string): string | undefined {
    return this.query.get(name) || undefined;
  }

  get where(): string[] {
    return this.query.getAll("where");
  }

  get offset(): number {
    return Math.max(Math.floor(Number(this.get("offset"))) || 0, 0);
  }

  /** This view with some changes, from its first page. */
  with(changes: Parameters): string {
    const now = Object.fromEntries(
      [...this.query.keys()].map((name) => [name, this.query.getAll(name)]),
    );
    return `./${this.page}${queryOf({ ...now, offset: null, ...changes })}`;
  }

  /** Another view, with the same range and filters. */
  to(page: string, parameters: Parameters = {}): string {
    const kept = {
      latest: this.get("latest"),
      from: this.get("from"),
      to: this.get("to"),
      where: this.where,
    };
    return `./${page}${queryOf({ ...kept, ...parameters })}`;
  }
}

export function go(address: string, replace = false): void {
  const before = location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  if (location.pathname !== before) scrollTo(0, 0);
  dispatchEvent(new PopStateEvent("popstate"));
}

function followLink(event: MouseEvent): void {
  const address = (event.target as Element).closest("a")?.getAttribute("href");
  if (
    !address?.startsWith("./") ||
    event.button !== 0 ||
    event.ctrlKey ||
    event.metaKey ||
    event.shiftKey
  )
    return;
  event.preventDefault();
  go(address);
}

export function useAddress(): Address {
  const [address, setAddress] = useState(() => new Address());
  useEffect(() => {
    const update = () => setAddress(new Address());
    addEventListener("popstate", update);
    addEventListener("click", followLink);
    return () => {
      removeEventListener("popstate", update);
      removeEventListener("click", followLink);
    };
  }, []);
  return address;
}
