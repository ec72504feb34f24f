// Whatever comes from the queue is set as text, and never as markup.
const part = (id) => document.getElementById(id);
const reviewer = (sessionStorage.reviewer ??= crypto.randomUUID());
const [audio, text] = [part("audio"), part("text")];
const [DOUBTFUL, UNLIKELY, HEARD_SECONDS, COMPOSING] = [0.9, 0.5, 0.3, 229];
let item = null, passed = [], answered = [], busy = false, warned = false, hurried = 0;

async function ask(action, message) {
  const reply = await fetch(action, {
    method: "POST",
    headers: { "X-Secret": location.hash.slice(1) },
    body: JSON.stringify({ reviewer, ...message }),
  }).catch(() => { throw new Error("senone review has stopped. Start it, and open its new address."); });
  if (!reply.ok) throw new Error(await reply.text());
  return action === "audio" ? reply.blob() : reply.json();
}

function notify(message) {
  part("notice").textContent = message;
  part("notice").hidden = !message;
}

function element(tag, content, properties) {
  return Object.assign(document.createElement(tag), { textContent: content, ...properties });
}

function wordsOf({ text, words }) {
  const gap = text.split(" ").length >= words.length ? " " : "";
  return words.flatMap(([word, chance]) => {
    const className = chance < UNLIKELY ? "unlikely" : chance < DOUBTFUL ? "doubtful" : "";
    return [element("span", word, { className, title: `${Math.floor(100 * chance)}% sure` }), gap];
  });
}

async function show(reply) {
  const sound = reply.item && await ask("audio", { item: reply.item.number });
  [item, warned, hurried] = [reply.item, false, 0];
  Object.assign(part("bar"), { max: reply.total || 1, value: reply.done });
  part("count").textContent = `${reply.done} of ${reply.total} answered`;
  part("card").hidden = !item;
  part("empty").hidden = part("again").hidden = Boolean(item);
  part("back").hidden = !answered.length;
  document.activeElement.blur();
  URL.revokeObjectURL(audio.src);
  if (!item) {
    audio.pause();
    const left = reply.total - reply.done;
    part("empty").textContent = left ? `Skipped, or with another reviewer: ${left}.` : "All are answered.";
    return;
  }
  part("name").textContent = item.name;
  part("confidence").textContent = `· ${Math.floor(100 * item.confidence)}% sure`;
  part("words").replaceChildren(...wordsOf(item));
  part("alternatives").replaceChildren(...item.alternatives.slice(0, 9).map(
    (rival, rank) => element("li", rival, { dir: "auto", onclick: () => pick(rank) })));
  text.value = item.answer ?? item.text;
  if (item.answer_number && item.answer === null) notify("This was marked unusable.");
  audio.src = URL.createObjectURL(sound);
  play();
}

function play() {
  audio.currentTime = 0;
  audio.play().catch(() => {});  // A browser stays silent until the first key.
}

function pick(rank) {
  const rows = [...part("alternatives").children];
  if (!rows[rank]) return;
  rows.forEach((row, at) => row.classList.toggle("picked", at === rank));
  text.value = item.alternatives[rank];
}

async function answer(said) {
  // A key pressed twice must not answer what nobody has heard. Without sound, the next press does.
  const heard = audio.played.length && audio.played.end(0) >= Math.min(HEARD_SECONDS, audio.duration / 2);
  if (!heard && !(hurried && performance.now() - hurried > 1000)) {
    hurried ||= performance.now();
    if (audio.paused) play();
    return notify("Listen to this one first.");
  }
  const reply = await ask("answer", { item: item.number, text: said, replaces: item.answer_number });
  if (!reply.stands) {
    item = reply.item;
    const theirs = item.answer === null ? "marked this unusable" : `answered “${item.answer}”`;
    return notify(`Another reviewer ${theirs}. Answer again to replace that, or skip to keep it.`);
  }
  answered.push(item.number);
  await next();
}

// Rejected speech comes with no text, and must not slip into training as silence.
async function save() {
  if (text.value.trim() || warned) return answer(text.value);
  warned = true;
  notify("The text is empty. Save again if nobody speaks.");
}

const next = async () => show(await ask("next", { passed }));

const alone = (work) => async () => {
  if (busy) return;
  busy = true;
  notify("");
  await work().catch((error) => notify(error.message));
  busy = false;
};

const actions = {
  save: alone(save),
  unusable: alone(() => answer(null)),
  skip: alone(() => { passed.push(item.number); return next(); }),
  back: alone(async () => show(await ask("item", { item: answered.pop() }))),
  again: alone(() => { passed = []; return next(); }),
  play,
  edit: () => { text.focus(); text.setSelectionRange(text.value.length, text.value.length); },
  retype: () => { text.value = ""; text.focus(); },
};
for (const [id, action] of Object.entries(actions)) {
  part(id).onclick = (event) => { if (event.detail) part(id).blur(); action(); };
}

const KEYS = { " ": "play", e: "edit", t: "retype", x: "unusable", s: "skip", b: "back" };

function actionFor(event) {
  if (event.key === " " && event.ctrlKey) return play;
  if (event.isComposing || event.keyCode === COMPOSING || event.ctrlKey || event.metaKey || event.altKey) return null;
  if (event.target.tagName === "BUTTON" && [" ", "Enter"].includes(event.key)) return null;
  if (event.key === "Enter") return item ? actions.save : actions.again;
  if (event.target === text) return event.key === "Escape" ? () => text.blur() : null;
  const digit = /^(?:Digit|Numpad)([1-9])$/.exec(event.code);
  if (digit && item) return () => pick(digit[1] - 1);
  // In another script, the keys are where they are on a Latin keyboard.
  const id = KEYS[/^[ -~]$/.test(event.key) ? event.key.toLowerCase() : event.code.replace("Key", "").toLowerCase()];
  return id && part(id).offsetParent ? actions[id] : null;
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});
addEventListener("hashchange", () => location.reload());
actions.again();
