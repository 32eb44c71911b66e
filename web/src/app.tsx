import { render, type FunctionComponent } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { go, useAddress, type Address } from "./address";
import { hasToken, setToken, useApi } from "./api";
import { title } from "./format";
import { Bench } from "./pages/bench";
import { Bill } from "./pages/bill";
import { Capacity } from "./pages/capacity";
import { Card } from "./pages/card";
import { Compare } from "./pages/compare";
import { Digest } from "./pages/digest";
import { Findings } from "./pages/findings";
import { Fleet } from "./pages/fleet";
import { Job } from "./pages/job";
import { Overview } from "./pages/overview";
import { Owners } from "./pages/owners";
import { Quadrants } from "./pages/quadrants";
import { Reclaim } from "./pages/reclaim";
import { Replay } from "./pages/replay";
import { Review } from "./pages/review";
import { Sharing } from "./pages/sharing";
import { Sources } from "./pages/sources";
import { Usage } from "./pages/usage";
import { OWNERS } from "./parts/owners";
import { PLANS } from "./parts/plan";
import { Awaited, NoData } from "./parts/states";
import "./style.css";
import { followTheme, switchTheme } from "./theme";
import type { About } from "./types";
import { jobAddress, withoutPeriods, type View } from "./view";

// src/server/pages.cpp has the same addresses.
const PAGES: Record<string, FunctionComponent<View>> = {
  "": Overview,
  usage: Usage,
  quadrants: Quadrants,
  fleet: Fleet,
  findings: Findings,
  replay: Replay,
  sharing: Sharing,
  capacity: Capacity,
  compare: Compare,
  owners: Owners,
  review: Review,
  digest: Digest,
  bill: Bill,
  reclaim: Reclaim,
  bench: Bench,
  sources: Sources,
  job: Job,
  card: Card,
};

function valueIn(event: Event): string {
  event.preventDefault();
  return (event.currentTarget as HTMLFormElement).querySelector("input")?.value.trim() ?? "";
}

function SignIn({ refusal }: { refusal: string }) {
  return (
    <form class="notice" onSubmit={(event) => setToken(valueIn(event))}>
      <h1>Sign in</h1>
      {hasToken() && (
        <p role="alert">
          <strong>{title(refusal)}.</strong>
        </p>
      )}
      <p>
        Whoever runs this server can give you a read token. It is kept until you close this tab.
      </p>
      <div class="controls">
        <label>
          Token
          <input
            type="password"
            autocomplete="current-password"
            pattern="\s*[!-~]+\s*"
            required
            autofocus
          />
        </label>
        <button>Sign in</button>
      </div>
    </form>
  );
}

function Header({ address, about }: { address: Address; about?: About }) {
  const tabs = [
    "",
    "usage",
    "quadrants",
    "fleet",
    "findings",
    "owners",
    "bill",
    "reclaim",
    ...(about?.confined ? ["compare"] : ["replay", "bench", "sources"]),
  ];
  return (
    <header class="top">
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <a class="name" href="./">
        <img src="icon.svg" alt="" width={18} height={18} />
        gputally
      </a>
      {about && (
        <nav aria-label="Views">
          {tabs.map((page) => (
            <a
              key={page}
              href={address.to(page, { where: withoutPeriods(address.where) })}
              aria-current={
                page === address.page ||
                (page === "replay" && address.page in PLANS) ||
                (page === "owners" && address.page in OWNERS)
                  ? "page"
                  : undefined
              }
            >
              {page === "replay" ? "Plans" : title(page || "overview")}
            </a>
          ))}
        </nav>
      )}
      {about && (
        <form role="search" onSubmit={(event) => go(jobAddress({ job: valueIn(event) }))}>
          <input aria-label="Go to a job" placeholder="Go to job…" required />
        </form>
      )}
      <button onClick={switchTheme} aria-label="Switch between light and dark">
        ◐
      </button>
      {hasToken() && <button onClick={() => setToken(null)}>Sign out</button>}
    </header>
  );
}

function App() {
  const address = useAddress();
  const [waiting, setWaiting] = useState(false);
  const answer = useApi<About>("about", {}, waiting ? 5 : 0);
  const main = useRef<HTMLElement>(null);
  const opened = useRef(false);
  useEffect(() => setWaiting(answer.data?.from === null), [answer.data]);
  useEffect(() => {
    // The data's end moves on, and a keyboard starts at the new page's top.
    if (opened.current) {
      answer.retry();
      main.current?.focus({ preventScroll: true });
    }
    opened.current = true;
    document.title = `${title(address.page || "overview")} · gputally`;
  }, [address.page]);

  const Page = PAGES[address.page] ?? Overview;
  return (
    <>
      <Header address={address} about={answer.data} />
      {answer.data?.simulated && (
        <p class="banner">This is a simulated fleet: none of it is real.</p>
      )}
      <main id="main" tabIndex={-1} ref={main}>
        {answer.refusal && [401, 403].includes(answer.refusal.status) ? (
          <SignIn refusal={answer.refusal.message} />
        ) : (
          <Awaited answer={answer}>
            {(about) =>
              about.from === null && Page !== Sources && Page !== Bench ? (
                <NoData />
              ) : (
                <Page address={address} about={about} />
              )
            }
          </Awaited>
        )}
      </main>
      <footer class="quiet">
        Times are in {Intl.DateTimeFormat().resolvedOptions().timeZone}.{" "}
        <a href="api/v1/openapi.json">The API</a> gives all that these pages show.
      </footer>
    </>
  );
}

followTheme();
document.body.replaceChildren();
render(<App />, document.body);
