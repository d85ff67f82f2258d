// Runs before the first paint. The admin keeps its choice under the same key, so the two agree.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => ({ dark: true, light: false })[localStorage.getItem("theme")] ?? system.matches;
  const apply = () => (document.documentElement.dataset.bsTheme = isDark() ? "dark" : "light");
  apply();
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  addEventListener("click", ({ target }) => {
    if (!target.closest("[data-theme-switch]")) return;
    const dark = !isDark();
    localStorage.setItem("theme", dark === system.matches ? "auto" : dark ? "dark" : "light");
    apply();
  });
}
