django.jQuery(($) => {
  $(".pin-picker").each((_, picker) => {
    $(picker).select2({
      ajax: { url: picker.dataset.source, delay: 200 },
      allowClear: true,
      language: document.documentElement.lang,
      theme: "admin-autocomplete",
      width: "100%",
    });
  });
});
