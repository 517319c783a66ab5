django.jQuery(($) => {
  $(".pin-picker").each((_, picker) => {
    $(picker).select2({
      ajax: { url: picker.dataset.source, delay: 200 },
      allowClear: !picker.multiple,
      language: document.documentElement.lang,
      theme: "pin",
      width: "100%",
    });
    // Select2 hides the labelled control, and gives its own no name.
    const name = picker.getAttribute("aria-label");
    const parts = "[role=combobox], [role=textbox], [role=searchbox]";
    $(picker).next().find(parts).removeAttr("aria-labelledby").attr("aria-label", name);
    // Select2's own change event reaches only jQuery's listeners.
    $(picker).on("change", () => picker.form.dispatchEvent(new Event("change")));
    $(picker).on("select2:open", () => {
      const open = ".select2-container--open";
      $(`${open} .select2-search__field, ${open} [role=listbox]`).attr("aria-label", name);
      document.querySelector(".select2-dropdown .select2-search__field")?.focus();
    });
  });
});
