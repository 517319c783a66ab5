// Runs before the first paint, so that a dark page does not flash white.
document.documentElement.dataset.theme = JSON.parse(localStorage.getItem("adminTheme") ?? '"auto"');
