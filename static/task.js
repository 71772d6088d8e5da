// The task form: a topic from the picker becomes a checked checkbox.
document.addEventListener("topic-picked", ({ detail: topic }) => {
  const topicList = document.getElementById("task-topics");
  const findCheckbox = () => topicList.querySelector(`[value="${topic.id}"]`);
  if (!findCheckbox()) {
    const row = document.getElementById("task-topic").content.cloneNode(true);
    row.querySelector("input").value = topic.id;
    row.querySelector("bdi").textContent = topic.name;
    topicList.append(row);
  }
  findCheckbox().checked = true;
  document.querySelector("[data-open-picker]").focus();
});
