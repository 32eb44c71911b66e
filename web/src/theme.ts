// The system's theme, until the user picks the other.

const CHOICE = "gputally theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function apply(): void {
  document.documentElement.dataset.theme =
    localStorage.getItem(CHOICE) ?? (systemIsDark.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}

export function followTheme(): void {
  systemIsDark.addEventListener("change", apply);
  apply();
}

export function switchTheme(): void {
  const dark = document.documentElement.dataset.theme !== "dark";
  if (dark === systemIsDark.matches) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, dark ? "dark" : "light");
  apply();
}
