// Every page works without this.

// A form that came back with an error was answered to a POST. Back must fetch it, and not resend it.
history.replaceState(null, "", location.href);

const wait = document.querySelector("[data-wait]");
if (wait) {
  const until = Date.now() + 1000 * wait.dataset.wait;
  const resend = wait.closest("form").querySelector("[value=phone]");
  const tick = () => {
    const seconds = Math.ceil((until - Date.now()) / 1000);
    wait.querySelector("span").textContent = seconds;
    resend.hidden = seconds > 0;
    wait.hidden = !resend.hidden;
    if (seconds > 0) setTimeout(tick, 500);
  };
  tick();
}

const share = document.querySelector("[data-shares]");
if (share && navigator.clipboard) {
  share.hidden = false;
  share.addEventListener("click", async () => {
    if (navigator.share) return navigator.share({ url: share.dataset.shares }).catch(() => {});
    await navigator.clipboard.writeText(share.dataset.shares);
    share.textContent = share.dataset.copied;
  });
}
