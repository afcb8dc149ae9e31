// SPDX-License-Identifier: GPL-2.0-only
// The heading, the controls and the table. Text from the profile only ever becomes a text node.

const TABLE_ROWS = 200;
const byId = id => document.getElementById(id);
const profile = new Profile(JSON.parse(byId("profile").textContent));

function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);

	made.append(...children);
	return made;
}

const count = number => number.toLocaleString("en-US");
const percent = share => `${(100 * share).toFixed(2)}%`;
const signed = change => `${change < 0 ? "−" : "+"}${percent(Math.abs(change))}`;
const changeClass = change => change > 0 ? "more" : change < 0 ? "less" : "";

// Rounds down, so that 100% means all.
const portion = (part, whole) => `${Math.floor(1000 * part / whole) / 10}%`;

function describeSide(side, label) {
	const facts = [
		side.host,
		side.start_ms !== null && `${new Date(side.start_ms).toISOString().slice(0, 19).replace("T", " ")} UTC`,
		side.duration_ms !== null && `${(side.duration_ms / 1000).toFixed(1)} s`,
		side.files > 1 && `${side.files} files`,
	].filter(Boolean).map(fact => ` · ${fact}`);
	const named = element("b", {
		title: `${count(side.named)} samples are in a function with a name. ` +
		       `So are ${count(side.frames_named)} of ${count(side.frames)} frames.`,
	}, portion(side.named, side.samples));

	return element("p", {}, label, element("b", {}, count(side.samples)), ` samples of ${profile.about.event || "no event"}`,
		...side.samples ? [" · ", named, " named"] : [], ...facts);
}

function showHeading() {
	const [now, base] = profile.about.sides;

	document.title = byId("title").textContent = base ? `${base.name} → ${now.name}` : now.name;
	byId("facts").replaceChildren(...base ? [describeSide(base, "Base: "), describeSide(now, "Now: ")]
	                                      : [describeSide(now, "")]);
	byId("sides").hidden = !base;
}

function showLegend() {
	const present = new Set(profile.names.filter(name => name.total[NOW]).map(name => Palette.kindOf(name)));
	const entries = profile.comparing
		? [["larger share", Palette.ofChange(1)], ["same", Palette.ofChange(0)], ["smaller", Palette.ofChange(-1)]]
		: Object.keys(Palette.kinds).filter(kind => present.has(kind))
			.map(kind => [kind === "jit" ? "JIT" : kind, Palette.ofKind(kind, 0.5)]);

	byId("legend").replaceChildren(...entries.map(([label, colour]) => {
		const swatch = element("i");

		swatch.style.background = colour;
		return element("li", {}, swatch, label);
	}));
}

function showDetails({name, samples}, {focus, root}) {
	const share = side => `${count(samples[side])} samples, ${percent(profile.share(samples, side))}`;
	const change = profile.change(samples);
	const parts = profile.comparing
		? [`base ${share(BASE)}`, `now ${share(NOW)}`, element("span", {className: changeClass(change)}, signed(change))]
		: [share(NOW)];
	const hint = "Click or Enter zooms · arrows move · Esc resets · / searches · I inverts";

	byId("details").replaceChildren(element("b", {}, name?.text ?? "all"),
		...[...parts, name ? name.object : hint, name?.inlined && "inlined"].filter(Boolean)
			.map(part => element("span", {}, part)));
	byId("reset").disabled = focus === root;
}

const shareColumn = (title, counts, side, extra = "") =>
	({title, extra, value: name => profile.share(name[counts], side), text: percent, isShare: true});
const changeColumn = (title, counts) =>
	({title, extra: "", value: name => profile.change(name[counts]), text: signed, isChange: true});
const columns = profile.comparing
	? [changeColumn("Self change", "self"), shareColumn("Self, base", "self", BASE, "extra"),
	   shareColumn("Self, now", "self", NOW, "extra"), changeColumn("Total change", "total")]
	: [shareColumn("Self", "self", NOW), shareColumn("Total", "total", NOW),
	   {title: "Self samples", extra: "extra", value: name => name.self[NOW], text: count}];

const table = {
	functions: profile.names.filter(name => name.kind !== Kind.thread && name.total.some(Boolean)),
	matches: null, // of the search; the others are left out
	picked: null,  // the one function that is highlighted

	sortBy(column) {
		const size = new Map(this.functions.map(name => [name, Math.abs(column.value(name))]));

		this.functions.sort((a, b) => size.get(b) - size.get(a) || b.total[NOW] - a.total[NOW] || a.id - b.id);
		for (const other of columns)
			other.heading.ariaSort = other === column ? "descending" : null;
		this.show();
	},

	cell(column, name) {
		const value = column.value(name);
		const style = column.isShare ? "share" : column.isChange ? changeClass(value) : "";
		const cell = element("td", {className: `number ${column.extra} ${style}`}, column.text(value));

		if (column.isShare)
			cell.style.setProperty("--share", percent(value));
		return cell;
	},

	show() {
		const shown = this.functions.filter(name => !this.matches || this.matches[name.id]).slice(0, TABLE_ROWS);

		byId("functions").replaceChildren(...shown.map(name => element("tr", {},
			...columns.map(column => this.cell(column, name)),
			element("td", {}, element("button", {title: name.text, onclick: event => this.pick(name, event.target)}, name.text)),
			element("td", {className: "object"}, name.object))));
	},

	pick(name, button) {
		byId("functions").querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
		this.picked = this.picked === name ? null : name;
		button.ariaPressed = this.picked ? "true" : null;
		highlight(this.picked ? profile.names.map(other => other === name) : this.matches);
	},
};

function highlight(matches) {
	const samples = matches && profile.countMatches(matches, graph.side);

	byId("matched").value = matches
		? `${count(samples)} samples, ${percent(samples / (profile.samples[graph.side] || 1))}` : "";
	graph.highlight(matches);
}

// Names are full of what a regular expression would take for its own, so one has to be asked for.
function makeMatcher(query) {
	try {
		const pattern = /^\/(.+)\/$/.test(query) && new RegExp(query.slice(1, -1));

		if (pattern)
			return text => pattern.test(text);
	} catch {
		// It is being typed.
	}
	return text => text.toLowerCase().includes(query.toLowerCase());
}

function search() {
	const query = byId("search").value, matcher = makeMatcher(query);

	table.picked = null;
	table.matches = query ? profile.names.map(name => matcher(name.text)) : null;
	table.show();
	highlight(table.matches);
}

// Two buttons, of which one is pressed.
function offerChoice(ids, choose) {
	for (const id of ids)
		byId(id).onclick = () => {
			for (const other of ids)
				byId(other).ariaPressed = other === id;
			choose(ids.indexOf(id));
		};
}

function pressKey(event) {
	const typing = event.target === byId("search");

	if (event.altKey || event.ctrlKey || event.metaKey)
		return;
	if (event.key === "Escape") {
		if (!typing)
			graph.zoom(graph.root);
		byId("search").value = "";
		search();
		byId("graph").focus();
	} else if (typing && event.key === "Enter") {
		byId("graph").focus();
	} else if (!typing && event.key === "/") {
		byId("search").focus();
	} else if (!typing && event.key.toLowerCase() === "i") {
		byId(graph.inverted ? "callers-first" : "inverted").click();
	} else {
		return;
	}
	event.preventDefault();
}

showHeading();
showLegend();
for (const column of columns)
	column.heading = element("th", {className: `number ${column.extra}`},
		element("button", {onclick: () => table.sortBy(column)}, column.title));
byId("columns").append(...columns.map(column => column.heading), element("th", {}, "Function"),
	element("th", {className: "object"}, "File"));
table.sortBy(columns[0]);

const graph = new Graph(profile, byId("graph"), showDetails);

offerChoice(["callers-first", "inverted"], choice => graph.show(choice === 1));
offerChoice(["widths-now", "widths-base"], side => {
	graph.useWidthsOf(side);
	highlight(graph.matches);
});
byId("reset").onclick = () => graph.zoom(graph.root);
byId("search").oninput = search;
document.addEventListener("keydown", pressKey);
darkMode.addEventListener("change", showLegend);
