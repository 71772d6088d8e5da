// A sample check: the keyboard shortcuts, and the topic that is picked in place of a wrong one.
{
  const findButton = (selector) => document.getElementById("check").querySelector(selector);

  document.addEventListener("topic-picked", ({ detail }) => {
    const button = findButton("[data-picked]");
    if (!button) return;
    button.value = detail.id;
    button.click();
  });

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.closest("dialog[open], select")) return;
    const button = findButton(`[data-key="${getShortcutCode(event)}"]`);
    if (!button) return;
    event.preventDefault();
    button.click();
  });
}
