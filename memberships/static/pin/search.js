// The search and the filters answer as one types. Each is a plain form, and works without this.

// Returns a function that fetches the page which the form would open, once the typing has paused.
function follower(form, show) {
  const address = () => `${new URL(form.action).pathname}?${new URLSearchParams(new FormData(form))}`;
  let timer, fetching, asked = address();
  form.addEventListener("submit", () => (clearTimeout(timer), fetching?.abort()));
  return () => {
    if (asked === address()) return;
    asked = address();
    clearTimeout(timer);
    fetching?.abort();
    timer = setTimeout(async () => {
      fetching = new AbortController();
      try {
        const answer = await fetch(asked, { signal: fetching.signal });
        show(new DOMParser().parseFromString(await answer.text(), "text/html"), asked);
      } catch {
        // It was overtaken, or the line is down. The form can still be sent.
      }
    }, 150);
  };
}

const search = document.querySelector(".pin-search");
if (search) {
  const box = search.elements.q;
  const hits = search.querySelector(".pin-hits");
  const show = (page, address) => {
    const found = page.querySelector("#found");
    if (!found) return location.assign(address); // The session has ended.
    found.removeAttribute("id");
    hits.replaceChildren(...(box.value.trim() ? [found] : []));
  };
  box.addEventListener("input", follower(search, show));
  box.addEventListener("focus", () => (hits.hidden = false));
  document.addEventListener("click", ({ target }) => (hits.hidden = !search.contains(target)));
  search.addEventListener("keydown", (event) => {
    const stops = [box, ...hits.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    hits.hidden = event.key === "Escape";
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  });
}

// Take all that surrounds `kept` from another page, so that the field being typed in keeps the focus.
function renewAround(kept, fresh) {
  if (kept.id === "content") return;
  const all = [...fresh.parentElement.children];
  const [parent, freshParent] = [kept.parentElement, fresh.parentElement];
  for (const each of [...parent.children]) if (each !== kept) each.remove();
  kept.before(...all.slice(0, all.indexOf(fresh)));
  kept.after(...all.slice(all.indexOf(fresh) + 1));
  renewAround(parent, freshParent);
}

const filterForm = document.querySelector(".pin-filters");
if (filterForm) {
  const apply = follower(filterForm, (page, address) => {
    const fresh = page.querySelector(".pin-filters");
    if (!fresh || [filterForm, fresh].some((form) => form.querySelector(".errorlist"))) {
      return location.assign(address + new URL(filterForm.action).hash);
    }
    for (const part of [".pin-buttons > a", "summary > .pin-badge"]) {
      filterForm.querySelector(part)?.remove();
      const added = fresh.querySelector(part);
      if (added) filterForm.querySelector(part.split(" ")[0]).append(added);
    }
    const ticked = [...document.querySelectorAll("[name=id]:checked")].map((box) => box.value);
    renewAround(filterForm, fresh);
    for (const box of document.querySelectorAll("[name=id]")) box.checked = ticked.includes(box.value);
    history.replaceState(null, "", address);
  });
  filterForm.addEventListener("change", apply);
  filterForm.addEventListener("input", ({ target }) => target.type === "search" && apply());
}
