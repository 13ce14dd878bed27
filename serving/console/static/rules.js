// Shows times in the editor's own zone, and suggests the chosen column's values. The service works in UTC.

// The second click of a double click would land on whichever rule has moved under the pointer.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());

const style = { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short" };
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, style);
}

const asTyped = (moment) => moment.toISOString().replace(/(:00)?\.\d+Z$/, "");

for (const input of document.querySelectorAll("[type=datetime-local]")) {
  const given = input.defaultValue;
  if (given) {
    const moment = new Date(`${given}Z`);
    input.defaultValue = asTyped(new Date(moment - moment.getTimezoneOffset() * 60_000));
  }
  // An hour comes twice when the clocks go back, so a time that was left alone returns as it came.
  input.form.addEventListener("formdata", ({ formData }) => {
    formData.set(input.name, input.value === input.defaultValue ? given : input.value && asTyped(new Date(input.value)));
  });
}
document.querySelector("[data-zone]")?.replaceChildren(Intl.DateTimeFormat().resolvedOptions().timeZone);

const column = document.querySelector("[name=column]");
function suggest() {
  for (const input of document.getElementsByName("values")) input.setAttribute("list", column.selectedOptions[0].dataset.list);
}
if (column) {
  column.addEventListener("change", suggest);
  suggest();
}
