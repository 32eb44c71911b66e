// uPlot, in our colours and at the width of its place.

import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";

export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** A value holds from its time until the next. */
export const steps = uPlot.paths.stepped?.({ align: 1 });

// For each size of tick: its label, and a longer one where the year, month or day changes.
const TIME_LABELS = [
  [86400 * 28, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86400, "{MMM} {D}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
  [0.001, "{HH}:{mm}:{ss}", "\n{MMM} {D}", null, "\n{MMM} {D}", null, null, null, 1],
];

export const AXIS_WIDTH = 64;

export function axes(format: (value: number) => string, showTime = true): uPlot.Axis[] {
  const common = {
    stroke: colour("quiet"),
    font: "11px system-ui, sans-serif",
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  return [
    { ...common, space: 70, size: showTime ? 36 : 0, values: showTime ? TIME_LABELS : () => [] },
    { ...common, space: 22, size: AXIS_WIDTH, values: (_, ticks) => ticks.map(format) },
  ];
}

interface Props {
  label: string;
  /** It is drawn again when this, or the theme, changes. */
  source: unknown;
  make: () => [Omit<uPlot.Options, "width">, uPlot.AlignedData];
}

export function Chart({ label, source, make }: Props) {
  const place = useRef<HTMLDivElement>(null);
  const [themes, setThemes] = useState(0);
  useEffect(() => {
    const redraw = () => setThemes((count) => count + 1);
    addEventListener("theme", redraw);
    return () => removeEventListener("theme", redraw);
  }, []);

  useEffect(() => {
    const element = place.current;
    if (!element) return;
    const [options, data] = make();
    const plot = new uPlot(
      { legend: { show: false }, ...options, width: element.clientWidth },
      data,
      element,
    );
    const watcher = new ResizeObserver(() =>
      plot.setSize({ width: element.clientWidth, height: options.height }),
    );
    watcher.observe(element);
    return () => {
      watcher.disconnect();
      plot.destroy();
    };
  }, [source, themes]);
  return <div class="chart" role="img" aria-label={label} ref={place} />;
}
