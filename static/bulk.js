// Bulk review of a topic: check exactly the changes that the review queue checks by default.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-tick-defaults]")) return;
  for (const checkbox of target.form.querySelectorAll("[type=checkbox]")) checkbox.checked = checkbox.matches("[data-default]");
});
