// Only the photos that have been scrolled to are in the page. Users' words are only ever text nodes.
const PAGE = 24, COMMON = 16, PARTS = ["subject", "predicate", "object"];
const $ = id => document.getElementById(id);
const { images, colours, cutoff } = JSON.parse($("data").textContent);
const photos = $("photos").content.children, main = document.querySelector("main");
let matching = [];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const wordsOf = (graph, [s, predicate, o]) => [graph.objects[s][0], predicate, graph.objects[o][0]];
images.forEach((image, place) => {
  image.place = place;
  image.words = image.relations.map(relation => wordsOf(image, relation));
  image.text = [image.name, ...image.captions].join(" ").toLowerCase();
});

// A known word must match whole, so that "man" isn't "woman". Any other may be a word's start.
const known = PARTS.map((part, at) => {
  const words = new Set(images.flatMap(image => image.words.map(triple => triple[at])));
  $(`${part}s`).append(...[...words].sort().map(value => make("option", { value })));
  return words;
});
function tester(part, at) {
  const typed = $(part).value.trim().toLowerCase();
  if (known[at].has(typed)) return word => word === typed;
  return word => !typed || ` ${word}`.includes(` ${typed}`);
}

function update() {
  const tests = PARTS.map(tester), least = Number($("least").value), sign = Number($("order").value);
  const text = $("text").value.toLowerCase(), counts = new Map();
  const isNarrowed = least > 0 || PARTS.some(part => $(part).value.trim());
  matching = images.filter(image => {
    if (!image.text.includes(text)) return false;
    image.rows = [...image.words.keys()].filter(row =>
      image.relations[row][3] >= least && tests.every((test, at) => test(image.words[row][at])));
    for (const key of new Set(image.rows.map(row => image.words[row].join("\n"))))
      counts.set(key, (counts.get(key) ?? 0) + 1);
    return image.rows.length || !isNarrowed;
  });
  const order = image => sign * image.recall;
  if (sign) matching.sort((a, b) => (a.truth ? order(a) : 2) - (b.truth ? order(b) : 2));
  $("least-value").textContent = least.toFixed(2);
  $("status").textContent = `${matching.length} of ${images.length} photos`;
  const commonest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, COMMON);
  $("common").replaceChildren(...commonest.map(([key, count]) => chip(key.split("\n"), count)));
  main.replaceChildren();
  showMore();
}

function chip(words, count) {
  const onclick = () => {
    PARTS.forEach((part, at) => { $(part).value = words[at]; });
    update();
    $("common").firstChild.focus();
  };
  return make("button", { onclick }, `${words.join(" ")} `, make("small", {}, count));
}

function showMore() {
  main.append(...matching.slice(main.children.length, main.children.length + PAGE).map(card));
  $("more").hidden = main.children.length >= matching.length;
}

function card(image) {
  const [width, height] = image.size, data = photos[image.place].textContent;
  const photo = make("div", { className: "photo" });
  Object.assign(photo.style, { aspectRatio: `${width} / ${height}`, maxWidth: `${460 * width / height}px` });
  if (data) photo.append(make("img", { src: `data:image/webp;base64,${data}`, alt: "" }));
  const lists = make("div", { className: "lists" });
  lists.append(...linked(image, image.rows, photo, row => image.relations[row][3].toFixed(2)));
  let note = image.score === null ? "" : `score ${image.score.toFixed(3)}`;
  if (image.truth) {
    const { hits } = image.truth, judged = row => hits[row] ? `hit at ${hits[row]}` : "missed";
    const rows = linked(image.truth, [...hits.keys()], photo, judged, "truth");
    lists.append(make("details", { open: true }, make("summary", {}, "Ground truth"), ...rows));
    note = `recall@${cutoff} ${Math.round(100 * image.recall)}%`;
  }
  const title = make("h2", {}, `${image.name} `, make("small", {}, note));
  const captions = image.captions.map(caption => make("q", {}, caption));
  return make("article", {}, title, ...captions, make("div", { className: "frame" }, photo), lists);
}

// Puts a graph's boxes on its photo, and returns its rows. Either lights the other.
function linked(graph, rows, photo, noteOf, kind = "") {
  const colour = place => `--colour: ${colours[place % colours.length]}`;
  const name = place => `${graph.objects[place][1]} ${graph.objects[place][0]}`.trim();
  const endsOf = row => [graph.relations[row][0], graph.relations[row][2]];
  const related = new Set(graph.relations.flatMap((_, row) => endsOf(row)));
  const alone = [...graph.objects.keys()].filter(place => !related.has(place));
  const boxes = new Map([...new Set([...rows.flatMap(endsOf), ...alone])].map(place => {
    const [top, left, bottom, right] = graph.objects[place][2].map(side => 100 * side);
    const style = `${colour(place)}; top: ${top}%; left: ${left}%; width: ${right - left}%;
      height: ${bottom - top}%; z-index: ${Math.round(1000 - (right - left) * (bottom - top) / 12)}`;
    const properties = { className: `box ${kind}`, style, ariaLabel: name(place), hidden: top === undefined };
    return [place, make("button", { ...properties, tabIndex: kind ? -1 : 0 }, make("span", {}, name(place)))];
  }));
  const lines = rows.map(row => {
    const [s, o] = endsOf(row), word = place => make("b", { style: colour(place) }, name(place));
    const said = make("span", {}, word(s), ` ${graph.relations[row][1]} `, word(o));
    const line = make("button", { className: "triple" }, said, make("small", {}, noteOf(row)));
    lights(line, [line, boxes.get(s), boxes.get(o)]);
    return line;
  });
  for (const [place, box] of boxes)
    lights(box, [box, ...lines.filter((_, at) => endsOf(rows[at]).includes(place))]);
  photo.append(...boxes.values());
  return lines;
}

function lights(source, elements) {
  const off = () => document.querySelectorAll(".lit").forEach(each => each.classList.remove("lit", "second"));
  const on = () => {
    off();
    elements.forEach(each => each.classList.add("lit"));
    if (source.matches(".triple")) elements[2].classList.add("second");
  };
  Object.assign(source, { onmouseenter: on, onfocus: on, onclick: on, onmouseleave: off, onblur: off });
}

const form = document.querySelector("form");
form.oninput = update;
form.onsubmit = event => event.preventDefault();
form.onreset = () => setTimeout(update);
$("more").onclick = showMore;
new IntersectionObserver(([seen]) => seen.isIntersecting && showMore(), { rootMargin: "600px" }).observe($("more"));
$("counts").open = innerWidth >= 700;
update();
