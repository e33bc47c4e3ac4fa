// The page at `/`. Users' text enters it only as text nodes, never as markup.

const REFRESH_MS = 5_000, LISTING_MS = 15_000, TEXT_MS = 300_000, FILE_MS = 3_600_000;

const $ = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const sides = [$("left"), $("right")];
const listings = new Map();  // the languages of each version, which never change
const latest = new Map();  // each side's newest request; the answers to older ones are dropped
let served = null;  // the last answer of /versions
let languages = [];  // of the versions that are shown
let asked = null;  // the text that was last sent, with its languages and terms
let correcting = null;  // the request whose translation is being corrected
let uploading = null;  // aborts the upload that is under way

// Asking the server

/** The server's answer. Any failure is thrown as an error whose message can be shown. */
async function ask(path, patience, { body, asBlob, waiting = new AbortController() } = {}) {
  const timer = setTimeout(() => waiting.abort(), patience);
  const response = await fetch(path, { method: body ? "POST" : "GET", body, signal: waiting.signal }).catch(() => null);
  const answer = await (asBlob && response?.ok ? response.blob() : response?.json())?.catch(() => null);
  clearTimeout(timer);
  if (response?.ok && answer) return answer;
  if (waiting.signal.aborted) throw new Error(`the server gave no answer in ${patience / 1000} s`);
  if (!response) throw new Error("the server cannot be reached");
  if (response.status === 403 && served?.keyRequired)
    throw new Error($("key").value.trim() ? "this API key is not accepted" : "enter your API key");
  if (response.status === 413) throw new Error(tooLarge(path));
  throw new Error(answer?.error ?? `the server answered with status ${response.status} and gave no reason`);
}

const count = (number) => number.toLocaleString("en");

function tooLarge(path) {
  const { characters, fileBytes, fileCharacters } = served.limits;
  return path === "translate_file"
    ? `the file is too large: it may have ${fileBytes / 1e6} MB, and ${count(fileCharacters)} characters of text`
    : `this is too much at once: send fewer terms, or at most ${count(characters)} characters of text`;
}

/** The live version is not pinned, so that a rollback takes effect before the page knows of it. */
const pinOf = (side) => Number(side.value) === served.version ? "" : side.value;

async function listing(version) {
  if (!listings.has(version)) listings.set(version, await ask(`languages?version=${version}`, LISTING_MS));
  return listings.get(version);
}

// Showing things

/** Keeps the choice if it is still offered, and leaves an open list alone if nothing changed. */
function fill(select, entries) {
  const chosen = select.value, options = entries.map(([value, label]) => new Option(label, value));
  const describe = (options) => [...options].map((option) => option.outerHTML).join();
  if (describe(options) === describe(select.options)) return;
  select.replaceChildren(...options);
  if (options.some((option) => option.value === chosen)) select.value = chosen;
}

function say(place, content) {
  place.replaceChildren(...[content].flat());
  place.classList.remove("failed");
}

/** A message that starts with a file's name keeps that name's case. */
function complain(place, message) {
  say(place, `${message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`);
  place.classList.add("failed");
}

function warn(parent, warnings = []) {
  parent.querySelector(".warnings").replaceChildren(...warnings.map(({ message }) => element("li", { textContent: message })));
}

const ENGLISH = new Intl.DisplayNames("en", { type: "language" });
const nameOf = (code) => languages.find((language) => language.code === code)?.name ?? ENGLISH.of(code);
const isUnchanged = ({ warnings = [] }) => warnings.some(({ kind }) => kind === "unchanged");

function describeSource({ detectedLanguage: found }) {
  if (!found) return "";
  return found.sure ? `, detected ${nameOf(found.language)} (${Math.round(found.confidence)}%)`
    : ", could not tell the language";
}

/** Only a calibrated confidence gets a number: the level of any other is a guess. */
function describeEstimate({ confidence, calibrated, origin, match }) {
  if (origin === "memory") return ["From the translation memory"];
  const maker = origin === "model" ? "By the model" : `By the model, with ${match ? `a match of ${match}%` : "help"} from the memory`;
  if (!calibrated) return [`${maker}. Confidence not measured`];
  return [`${maker}. Confidence ${confidence.toFixed(2)} `, element("meter", { value: confidence, ariaLabel: "Confidence" })];
}

// Versions and languages

async function offerVersions() {
  const answer = await ask("versions", LISTING_MS);
  const before = sides.map((side) => side.value), wasLive = String(served?.version);
  served = answer;
  document.title = $("model").textContent = served.model;
  $("key-field").hidden = !served.keyRequired;
  $("file").accept = served.fileFormats.join();
  const versions = served.versions.toReversed().map((n) => [n, n === served.version ? `${n} (live)` : n]);
  fill($("left"), versions);
  fill($("right"), [["", "none"], ...versions]);

  // A side that was on the live version stays on the live version, whichever that is now.
  const earlier = served.versions.findLast((n) => n < served.version) ?? "";
  if (!before[0] || before[0] === wasLive || $("left").value !== before[0]) $("left").value = served.version;
  if (before[1] === wasLive) $("right").value = served.version;
  const hasMoved = sides.some((side, place) => side.value !== before[place]);
  if (!before[0] || (hasMoved && $("left").value === $("right").value)) $("right").value = earlier;
  sides.filter((side, place) => side.value !== before[place]).forEach(translate);
}

/** Those of both versions, since the reason to compare is often a language that one lacks. */
async function offerLanguages() {
  const shown = () => sides.map((side) => side.value).filter(Boolean);
  await Promise.all(shown().map(listing));
  languages = shown().flatMap((version) => listings.get(version) ?? []);
  fill($("source"), [...choices((language) => language.targets.length), ["auto", "Detect"]]);
  offerTargets();
}

function offerTargets() {
  const able = targetsFrom($("source").value, languages);
  fill($("target"), choices((language) => able.includes(language.code)));
  offerUpload();
}

/** A file is translated by the left version alone. */
function offerUpload() {
  const version = $("left").value;
  const obstacle = listings.has(version) ? lackOf(version, $("source").value, $("target").value) : "";
  $("obstacle").textContent = obstacle && `${obstacle}; choose another version for a file.`;
  $("upload").querySelector("button").disabled = Boolean(obstacle || uploading);
}

const choices = (isOffered) => [...new Map(languages.filter(isOffered).map(({ code, name }) => [code, name]))];
const targetsFrom = (source, listed) => listed.filter(({ code }) => ["auto", code].includes(source)).flatMap(({ targets }) => targets);

/** Words for a direction that a version lacks, and otherwise none. */
function lackOf(version, source, target) {
  if (!target || targetsFrom(source, listings.get(version)).includes(target)) return "";
  return `Version ${version} does not translate ${source === "auto" ? "" : `${nameOf(source)} `}into ${nameOf(target)}`;
}

/** Runs every few seconds, so it follows promotions and rollbacks, and mends its own failures. */
async function refresh() {
  try {
    await offerVersions();
    await offerLanguages();
    say($("notice"), "");
    if ($("controls").disabled) {
      $("controls").disabled = false;
      $("text").focus();
    }
  } catch (error) {
    complain($("notice"), `cannot load the versions and their languages: ${error.message}. Trying again`);
  }
}

// Terms

/** The terms as a glossary. A line that is no entry is an error, so that none is left out unseen. */
function glossaryOf(lines) {
  const terms = new Map(), { terms: most, termCharacters } = served.limits;
  for (const [place, line] of lines.split("\n").entries()) {
    if (!line.trim()) continue;
    const cells = line.trim().split(line.trim().includes("\t") ? "\t" : "=").map((cell) => cell.trim());
    const [term, translation] = cells, where = `line ${place + 1} of the terms`;
    if (cells.length !== 2 || !term || !translation) throw new Error(`${where} should read “term = translation”`);
    if (cells.some((cell) => [...cell].length > termCharacters)) throw new Error(`${where} has over ${termCharacters} characters on one side`);
    if ((terms.get(term) ?? translation) !== translation) throw new Error(`${where} gives “${term}” a second translation`);
    terms.set(term, translation);
  }
  if (terms.size > most) throw new Error(`give at most ${count(most)} terms`);
  return Object.fromEntries(terms);
}

/** Terms apply while their box is folded away too, so its heading counts them. */
function countTerms() {
  const lines = $("terms").value.split("\n").filter((line) => line.trim());
  $("term-count").textContent = lines.length ? ` (${count(lines.length)})` : "";
}

// Text

/** Shows what the side's version makes of the text that was last sent. */
async function translate(side) {
  const section = side.closest("section");
  const [output, note, estimate, edit] = ["output", "small", ".estimate", ".edit"].map((part) => section.querySelector(part));
  const request = asked && side.value && { ...asked, version: side.value, pin: pinOf(side) };
  latest.set(side, request);
  for (const place of [output, estimate]) say(place, "");
  say(note, request ? "Translating…" : "");
  warn(section);
  edit.hidden = true;
  if (!request) return;
  const start = performance.now();
  const answer = await translation(request).catch((error) => error);
  if (latest.get(side) !== request) return;
  if (answer instanceof Error) {
    say(note, "");
    return complain(output, answer.message);
  }
  const took = `${Math.round(performance.now() - start)} ms`;
  say(output, answer.translatedText);
  say(note, `${nameOf(request.target)}, version ${answer.version}, ${took}${describeSource(answer)}`);
  say(estimate, isUnchanged(answer) ? "" : describeEstimate(answer));
  warn(section, answer.warnings);
  edit.hidden = !served.suggestions;
  edit.onclick = () => beginCorrection(request, answer);
}

async function translation({ q, source, target, terms, version, pin }) {
  const glossary = glossaryOf(terms);
  await listing(version);
  if (lackOf(version, source, target)) throw new Error(lackOf(version, source, target));
  return ask("translate", TEXT_MS, { body: JSON.stringify({ q, source, target, glossary, version: pin, api_key: $("key").value }) });
}

// Corrections. They have a form of their own, so that no new translation overwrites an edit.

function beginCorrection(request, answer) {
  const isEdited = correcting && $("corrected").value !== correcting.first;
  if (isEdited && !confirm("Discard the correction that you have not sent?")) return;
  $("corrected").value = answer.translatedText;
  correcting = { ...request, first: $("corrected").value };
  $("original").textContent = request.q;
  $("correction-target").textContent = nameOf(request.target);
  // A language that was only guessed is not filled in, since the pair is stored under it.
  const found = answer.detectedLanguage, source = found ? found.sure && found.language : request.source;
  const sources = choices((language) => language.targets.includes(request.target));
  fill($("correction-source"), [["", "choose…"], ...sources]);
  $("correction-source").value = sources.some(([code]) => code === source) ? source : "";
  $("correction").hidden = false;
  say($("sent"), "");
  $("corrected").focus();
}

function endCorrection() {
  correcting = null;
  $("correction").hidden = true;
  say($("sent"), "");
}

async function sendCorrection() {
  const sent = correcting, { q, target, pin } = sent, s = $("corrected").value, most = served.limits.suggestedCharacters;
  try {
    if (!s.trim()) throw new Error("the correction is empty");
    if ([q, s].some((text) => [...text].length > most)) throw new Error(`a corrected text may have ${count(most)} characters`);
    const request = { q, s, source: $("correction-source").value, target, version: pin, api_key: $("key").value };
    await ask("suggest", TEXT_MS, { body: JSON.stringify(request) });
    if (correcting === sent && $("corrected").value === s) endCorrection();
    say($("sent"), "Your correction was sent. It changes no translation until someone has reviewed and added it.");
  } catch (error) {
    complain($("sent"), `the correction was not sent: ${error.message}`);
  }
}

// Files

/** Takes away the last file's result, and stops an upload that is under way. */
function forgetFile() {
  uploading?.abort();
  uploading = null;
  for (const link of $("outcome").querySelectorAll("a")) URL.revokeObjectURL(link.href);
  say($("outcome"), "");
  warn($("upload"));
  $("least-sure").hidden = true;
  offerUpload();
}

/** A browser refuses to read a file that has changed since it was chosen. */
async function chosenFile() {
  const [file] = $("file").files;
  if (file.size > served.limits.fileBytes) throw new Error(tooLarge("translate_file"));
  try {
    return new File([await file.arrayBuffer()], file.name);
  } catch {
    $("file").value = "";
    throw new Error("the file has changed or moved since you chose it; choose it again");
  }
}

async function upload() {
  forgetFile();
  const waiting = uploading = new AbortController();
  offerUpload();
  say($("outcome"), "Translating…");
  try {
    const fields = { source: $("source").value, target: $("target").value, version: pinOf($("left")), api_key: $("key").value,
                     glossary: JSON.stringify(glossaryOf($("terms").value)), file: await chosenFile() };
    const body = new FormData();
    Object.entries(fields).forEach(([name, value]) => body.append(name, value));
    const answer = await ask("translate_file", FILE_MS, { body, waiting });
    // Fetched at once, so that the link never expires. The path is relative, since behind a proxy
    // the server does not know its own address.
    const path = `download_file/${answer.translatedFileUrl.split("/").pop()}`;
    const content = isUnchanged(answer) ? null : await ask(path, TEXT_MS, { asBlob: true, waiting });
    if (uploading === waiting) showFile(answer, content);
  } catch (error) {
    if (uploading === waiting) complain($("outcome"), error.message);
  }
  if (uploading === waiting) uploading = null;
  offerUpload();
}

function showFile(answer, content) {
  if (!content) return say($("outcome"), "This file has nothing to translate.");
  const link = element("a", { href: URL.createObjectURL(content), download: answer.fileName, textContent: `Download ${answer.fileName}` });
  say($("outcome"), [link, ` from version ${answer.version}${describeSource(answer)}`]);
  warn($("upload"), answer.warnings);
  $("least-sure").hidden = !answer.leastSure.length;
  $("least-sure").querySelector("ol").replaceChildren(...answer.leastSure.map(describeSegment));
}

function describeSegment(segment) {
  const item = element("li"), estimate = element("small");
  estimate.append(`${segment.place}: `, ...describeEstimate(segment));
  item.append(...[segment.source, segment.translatedText].map((textContent) => element("div", { textContent, dir: "auto" })), estimate);
  return item;
}

// Events

function onSubmit(form, work) {
  const button = form.querySelector("button");
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    await work();
    button.disabled = false;
  };
}

onSubmit($("correction"), sendCorrection);
onSubmit($("try"), () => {
  asked = { q: $("text").value, source: $("source").value, target: $("target").value, terms: $("terms").value };
  return Promise.all(sides.map(translate));
});
$("upload").onsubmit = (event) => {
  event.preventDefault();
  upload();
};
$("discard").onclick = endCorrection;
$("file").onchange = forgetFile;
$("source").onchange = offerTargets;
$("target").onchange = offerUpload;
$("terms").oninput = countTerms;
for (const side of sides) side.onchange = () => Promise.all([translate(side), refresh()]);
while (true) {
  await refresh();
  countTerms();  // a browser may have filled them in again after a reload
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
