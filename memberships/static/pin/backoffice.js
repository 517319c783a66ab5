// A form that came back with an error was answered to a POST. Back must fetch it, and not resend it.
history.replaceState(null, "", location.href);

const narrow = matchMedia("(max-width: 1099px)");
const menu = document.querySelector(".pin-menu");
if (menu) {
  const fit = () => (menu.open = !narrow.matches);
  narrow.addEventListener("change", fit);
  fit();
}

document.querySelector(".pin-tick-all")?.addEventListener("change", ({ target }) => {
  for (const box of target.form.querySelectorAll("[name=id]")) box.checked = target.checked;
});

// The date of a termination is asked only when it is to happen later.
const when = document.querySelector("select[name=when]");
if (when) {
  const moment = when.form.elements.effective_at;
  const follow = () => {
    moment.disabled = moment.closest(".pin-field").hidden = when.value !== "later";
  };
  when.addEventListener("change", follow);
  // After Back, the browser restores the choice late and without a change event.
  addEventListener("pageshow", () => setTimeout(follow));
  follow();
}

const theme = document.querySelector("#theme");
if (theme) {
  theme.closest(".pin-theme").hidden = false;
  theme.value = document.documentElement.dataset.theme;
  theme.addEventListener("change", () => {
    localStorage.setItem("adminTheme", JSON.stringify(theme.value));
    document.documentElement.dataset.theme = theme.value;
  });
}

const chart = document.querySelector("#chart");
if (chart) new Chart(document.querySelector(".pin-chart canvas"), JSON.parse(chart.textContent));
