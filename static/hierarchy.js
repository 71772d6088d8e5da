// Keeps the ticked changes consistent with the topic tree: a subtopic is never left without its parent.
{
  const isPresent = (input) => input.checked === (input.dataset.change === "add");
  const hasAncestor = (input, other) => input.dataset.ancestors.split(" ").includes(other.value);

  document.addEventListener("change", ({ target }) => {
    if (!target.matches("[data-ancestors]")) return;
    const present = isPresent(target);
    for (const input of document.querySelectorAll("[data-ancestors]")) {
      const isImplied = present ? hasAncestor(target, input) : hasAncestor(input, target);
      if (isImplied) input.checked = present === (input.dataset.change === "add");
    }
  });
}
