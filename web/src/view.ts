// What every page is given, and the links between pages.

import { queryOf, type Address } from "./address";
import { secondsOf, timeOf } from "./format";
import type { About, Holder } from "./types";

export interface View {
  address: Address;
  about: About;
}

export const LATEST: Record<string, number> = {
  "1h": 3600,
  "24h": 86400,
  "7d": 7 * 86400,
  "30d": 30 * 86400,
};

const MANY_NODES = 200;
const QUARTER = 900;
const PERIOD = /^(hour|day|month)=/;

/** The range and filters, as the API takes them. */
export function scopeOf({ address, about }: View): { from?: string; to?: string; where: string[] } {
  const asked = { from: address.get("from"), to: address.get("to"), where: address.where };
  if (asked.from || asked.to || !about.from || !about.to) return asked;
  // Whole quarter-hours are summed without a look at the samples.
  const first = Math.ceil(secondsOf(about.from) / QUARTER) * QUARTER;
  const to = Math.floor(secondsOf(about.to) / QUARTER) * QUARTER;
  const from = Math.max(to - (LATEST[address.get("latest") ?? ""] ?? Infinity), first);
  const exactIsQuick = from === first && (about.nodes ?? Infinity) <= MANY_NODES;
  return exactIsQuick || from >= to ? asked : { ...asked, from: timeOf(from), to: timeOf(to) };
}

export const OF_PLACE_OR_TIME = [
  "cluster",
  "pool",
  "gpu_model",
  "node",
  "card",
  "hour",
  "day",
  "month",
];

/** Whether it shows only time that jobs held, so that installed is the same as allocated. */
export function isOfHolders({ address, about }: View): boolean {
  return (
    about.confined ||
    address.where.some((filter) => !OF_PLACE_OR_TIME.includes(filter.split("=")[0] ?? ""))
  );
}

/** Only reports take a filter on a period. */
export function withoutPeriods(where: string[]): string[] {
  return where.filter((filter) => !PERIOD.test(filter));
}

/** More filters. Those on one key are alternatives, so each takes the place of any on its key. */
export function narrowed(where: string[], key: Record<string, string>): string[] {
  return [
    ...where.filter((filter) => !((filter.split("=")[0] ?? "") in key)),
    ...Object.entries(key).map(([name, value]) => `${name}=${value}`),
  ];
}

/** The jobs behind a figure, or the nodes where no job had the time. */
export function behind(
  { address }: View,
  figure: string,
  key: Record<string, string> = {},
): string {
  const place = "card" in key ? "day" : "node" in key ? "card" : "node";
  const by = /^(installed|available|unavailable|unallocated)/.test(figure)
    ? place
    : "job,project,user";
  return address.to("usage", { by, sort: `-${figure}`, where: narrowed(address.where, key) });
}

/** `at` picks among its runs. */
export function jobAddress(holder: Partial<Holder>, at?: string): string {
  return `./job${queryOf({ id: holder.job, cluster: holder.cluster, project: holder.project, at })}`;
}

/** Its history runs up to `to`. */
export function cardAddress(
  cluster: string | null,
  node: string,
  gpu: number,
  to?: string,
): string {
  return `./card${queryOf({ node, gpu, cluster, to })}`;
}
