const [box, found, pages] = ["search", "found", "pages"].map((id) => document.getElementById(id));
document.getElementById("menu").scrollTop = document.querySelector("[aria-current]").offsetTop - innerHeight / 2;

box.addEventListener("input", () => {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  const count = (text) => words.map((word) => text.toLowerCase().split(word).length - 1);
  const score = ([, , title, text]) => count(`${title} `.repeat(10) + text).reduce((all, each) => all * each, 1);
  const best = SECTIONS.filter(score).sort((a, b) => score(b) - score(a)).slice(0, 25);
  const links = best.map(([address, page, title]) => {
    const link = Object.assign(document.createElement("a"), { href: box.dataset.top + address, textContent: title });
    link.append(Object.assign(document.createElement("small"), { textContent: page }));
    return link;
  });
  found.replaceChildren(...(links.length ? links : ["Nothing found."]));
  found.hidden = !words.length;
  pages.hidden = !found.hidden;
});
