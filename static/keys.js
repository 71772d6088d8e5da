// Keyboard shortcuts for card lists. A key clicks the button whose data-key equals getShortcutCode(event).
{
  const UNDECIDED_SELECTOR = "[data-item]:not(.decided)";
  const undoStack = []; // ids of decided cards, most recent last

  const focusItem = (item) => {
    item?.focus({ preventScroll: true });
    item?.scrollIntoView({ block: "nearest" });
  };

  const findSibling = (item, step, selector = "[data-item]") => {
    const items = [...item.closest("[data-list]").querySelectorAll("[data-item]")];
    if (step < 0) items.reverse();
    return items.slice(items.indexOf(item) + 1).find((other) => other.matches(selector));
  };

  const findInAdjacentList = (item, step) => {
    const lists = [...document.querySelectorAll("[data-list]")];
    const items = [...(lists[lists.indexOf(item.closest("[data-list]")) + step]?.querySelectorAll(UNDECIDED_SELECTOR) ?? [])];
    return items.find((other) => other.getBoundingClientRect().top >= 0) ?? items.at(-1);
  };

  const NAVIGATION_KEYS = {
    ArrowDown: (item) => findSibling(item, 1),
    ArrowUp: (item) => findSibling(item, -1),
    ArrowRight: (item) => findInAdjacentList(item, 1),
    ArrowLeft: (item) => findInAdjacentList(item, -1),
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select")) return;
    const item = event.target.closest("[data-item]");
    const code = getShortcutCode(event);
    if (code in NAVIGATION_KEYS) {
      if (event.target.matches(".whole")) return; // arrow keys scroll a long text
      focusItem(item ? NAVIGATION_KEYS[code](item) : document.querySelector(UNDECIDED_SELECTOR));
    } else if (event.repeat || (code === "Enter" && event.target !== item)) {
      return; // auto-repeat must not decide several cards, and Enter on a link follows the link
    } else {
      const findUndoButton = () => document.getElementById(undoStack.at(-1))?.querySelector("[data-undo]");
      const button = code === "KeyU" ? findUndoButton() : item?.querySelector(`[data-key="${code}"]`);
      if (!button) return;
      button.click();
    }
    event.preventDefault();
  });

  document.addEventListener("htmx:afterSwap", (event) => {
    const item = event.target;
    if (!item.matches("[data-item]")) return;
    if (undoStack.includes(item.id)) undoStack.splice(undoStack.indexOf(item.id), 1);
    if (item.matches(".decided")) undoStack.push(item.id);
    // Keep the focus if the user has already moved to another card.
    const focusedItem = document.activeElement.closest(UNDECIDED_SELECTOR);
    if (!item.matches(".decided")) focusItem(item);
    else if (!focusedItem) focusItem(findSibling(item, 1, UNDECIDED_SELECTOR) ?? item);
  });
}
