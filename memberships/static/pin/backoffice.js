// A form that came back with an error was answered to a POST. Back must fetch it, and not resend it.
history.replaceState(null, "", location.href);

const narrow = matchMedia("(max-width: 1099px)");
const menu = document.querySelector(".pin-menu");
if (menu) {
  const fit = () => (menu.open = !narrow.matches);
  narrow.addEventListener("change", fit);
  fit();
}

const filters = document.querySelector("[data-folds]");
if (filters) filters.open = !matchMedia("(max-width: 860px)").matches;

// A date is typed as text. The browser's calendar, behind a button, only writes into that text.
for (const typed of document.querySelectorAll("input[data-calendar]")) {
  const box = Object.assign(document.createElement("span"), { className: "pin-date" });
  const picker = Object.assign(document.createElement("input"), { type: typed.dataset.calendar });
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.title = document.body.dataset.calendarLabel;
  button.innerHTML = '<span class="pin-icon" aria-hidden="true" data-icon="calendar_month"></span>';
  typed.replaceWith(box);
  box.append(typed, button, picker);
  button.addEventListener("click", () => {
    picker.value = typed.value.replace(/^(\d\d)\.(\d\d)\.(\d{4})/, "$3-$2-$1").replace(" ", "T");
    picker.showPicker();
  });
  picker.addEventListener("change", () => {
    typed.value = picker.value.replace(/^(\d{4})-(\d\d)-(\d\d)/, "$3.$2.$1").replace("T", " ");
  });
}

for (const button of document.querySelectorAll("[data-copied]")) {
  const secret = button.previousElementSibling;
  button.hidden = !navigator.clipboard; // A page without HTTPS has none.
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(secret.textContent);
    button.textContent = button.dataset.copied;
  });
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".pin-tick-all")) return;
  for (const box of target.form.elements) if (box.name === "id") box.checked = target.checked;
});

document.addEventListener("click", ({ target }) => {
  const more = document.querySelector(".pin-more[open]");
  if (more && !more.contains(target)) more.open = false;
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

document.querySelector("[href='#print']")?.addEventListener("click", (event) => {
  event.preventDefault();
  print();
});

if (document.querySelector("progress")) setTimeout(() => location.reload(), 3000);

const theme = document.querySelector("#theme");
if (theme) {
  theme.closest(".pin-theme").hidden = false;
  theme.value = document.documentElement.dataset.theme;
  theme.addEventListener("change", () => {
    localStorage.setItem("adminTheme", JSON.stringify(theme.value));
    document.documentElement.dataset.theme = theme.value;
  });
}
