document.querySelector(".pin-switcher")?.addEventListener("change", (event) => event.target.form.submit());

// The date of a termination is asked only when it is to happen later.
const when = document.querySelector("select[name=when]");
if (when) {
  const moment = when.form.elements.effective_at;
  const follow = () => {
    moment.disabled = when.value !== "later";
    moment.closest(".group").style.display = moment.disabled ? "none" : "";
  };
  when.addEventListener("change", follow);
  follow();
}
