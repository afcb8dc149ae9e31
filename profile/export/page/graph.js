// SPDX-License-Identifier: GPL-2.0-only
// Draws the flame graph. Only boxes that are wide enough to see are laid out, and only the rows in view are painted.

const ROW_HEIGHT = 20, MIN_WIDTH = 1, MIN_LABEL_WIDTH = 28;
const darkMode = matchMedia("(prefers-color-scheme: dark)");

const Palette = {
	// Hue, range of hues, saturation.
	kinds: {user: [12, 34, 88], inlined: [44, 10, 70], kernel: [196, 22, 62], jit: [100, 40, 46], unnamed: [215, 0, 8]},

	colour(hue, saturation, lighter = 0) {
		return darkMode.matches ? `hsl(${hue} ${saturation * 0.8}% ${33 - lighter * 0.7}%)`
		                        : `hsl(${hue} ${saturation}% ${72 + lighter}%)`;
	},

	// `shade` goes from 0 to 1.
	ofKind(kind, shade) {
		const [hue, range, saturation] = this.kinds[kind];

		return kind === "user" ? this.colour(hue + shade * (darkMode.matches ? 20 : range), saturation, shade * 3 - 3)
		                       : this.colour(hue + shade * range, saturation, kind === "inlined" ? 8 : 3 + shade * 5);
	},

	kindOf(name) {
		return name.inlined ? "inlined" : Object.keys(Kind)[name.kind];
	},

	ofName(name) {
		let hash = 0;

		if (!name || name.kind === Kind.thread)
			return this.neutral();
		for (let i = 0; i < name.text.length && i < 64; i++)
			hash = (hash * 31 + name.text.charCodeAt(i)) % 1009;
		return this.ofKind(this.kindOf(name), hash / 1009);
	},

	// `change` goes from -1 to 1.
	ofChange(change) {
		const strength = Math.sqrt(Math.min(Math.abs(change), 1));

		return this.colour(change > 0 ? 5 : 212, 95 * strength, 18 - 22 * strength);
	},

	neutral() {
		return this.colour(215, 14, 15);
	},

	match() {
		return this.colour(292, 85, -1);
	},
};

class Graph {
	// `onChange` is called with the box that the user points at or has selected.
	constructor(profile, element, onChange) {
		Object.assign(this, {profile, element, onChange, side: NOW, matches: null});
		this.canvas = element.querySelector("canvas");
		this.roots = new Map();
		this.show(false);

		const boxAt = event => this.boxAt(event.offsetX, event.offsetY + element.scrollTop);
		this.canvas.addEventListener("click", event => this.zoom(boxAt(event) ?? this.focus));
		this.canvas.addEventListener("mousemove", event => this.pointAt(boxAt(event)));
		this.canvas.addEventListener("mouseleave", () => this.pointAt(null));
		document.addEventListener("keydown", event => [element, document.body].includes(event.target) && this.press(event));
		element.addEventListener("scroll", () => this.paint());
		darkMode.addEventListener("change", () => this.paint());
		new ResizeObserver(() => this.layOut()).observe(element);
	}

	show(inverted) {
		if (!this.roots.has(inverted))
			this.roots.set(inverted, inverted ? CallerBox.root(this.profile) : new CalleeBox(this.profile));
		this.inverted = inverted;
		this.root = this.roots.get(inverted);
		this.zoom(this.root);
	}

	useWidthsOf(side) {
		this.side = side;
		this.zoom(this.focus.samples[side] ? this.focus : this.root);
	}

	highlight(matches) {
		this.matches = matches;
		this.paint();
	}

	zoom(box) {
		this.focus = box;
		this.layOut();
		this.select(box);
		// A few callers stay in view, so that a click leads back.
		this.element.scrollTop = (box.depth - 4) * ROW_HEIGHT;
	}

	layOut() {
		const width = this.element.clientWidth, scale = width / this.focus.samples[this.side];

		this.rows = [];
		this.largestChange = 0.01;
		for (let box = this.focus; box; box = box.parent)
			this.rows.push([{box, x: 0, width}]);
		this.rows.reverse();
		for (let row = this.rows[this.focus.depth]; (row = row.flatMap(place => this.placeChildren(place, scale))).length;)
			this.rows.push(row);
		this.canvas.parentElement.style.height = `${this.rows.length * ROW_HEIGHT}px`;
		this.paint();
	}

	// A run of boxes that are too narrow gets one place with no box. A gap would look like time in the parent.
	placeChildren({box: parent, x}, scale) {
		const places = [];

		for (const box of parent?.children(this.profile) ?? []) {
			const width = box.samples[this.side] * scale, last = places[places.length - 1];

			if (width >= MIN_WIDTH) {
				places.push({box, x, width});
				this.largestChange = Math.max(this.largestChange, Math.abs(this.profile.change(box.samples)));
			} else if (last && !last.box) {
				last.width += width;
			} else {
				places.push({box: null, x, width});
			}
			x += width;
		}
		return places.filter(place => place.width >= MIN_WIDTH);
	}

	colourOf(box) {
		if (!box)
			return Palette.neutral();
		if (this.matches?.[box.name?.id])
			return Palette.match();
		return this.profile.comparing ? Palette.ofChange(this.profile.change(box.samples) / this.largestChange)
		                              : Palette.ofName(box.name);
	}

	paint() {
		const {clientWidth: width, scrollTop: top} = this.element, context = this.canvas.getContext("2d");
		const height = Math.min(this.element.clientHeight, this.rows.length * ROW_HEIGHT);
		const {color, fontFamily} = getComputedStyle(this.element);

		Object.assign(this.canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
		Object.assign(this.canvas.style, {width: `${width}px`, height: `${height}px`});
		context.scale(devicePixelRatio, devicePixelRatio);
		Object.assign(context, {font: `12px ${fontFamily}`, textBaseline: "middle", strokeStyle: color, lineWidth: 2});
		for (let depth = Math.floor(top / ROW_HEIGHT); depth * ROW_HEIGHT < top + height; depth++)
			for (const place of this.rows[depth] ?? [])
				this.paintBox(context, place, Math.round(depth * ROW_HEIGHT - top));
	}

	paintBox(context, {box, x, width}, y) {
		const faded = this.matches ? !this.matches[box?.name?.id] : box?.depth < this.focus.depth;

		context.globalAlpha = faded ? 0.45 : 1;
		context.fillStyle = this.colourOf(box);
		context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
		context.globalAlpha = 1;
		if (box === this.selected && box !== this.root)
			context.strokeRect(x + 1, y + 1, Math.max(width - 3, 0), ROW_HEIGHT - 3);
		if (width < MIN_LABEL_WIDTH)
			return;
		context.fillStyle = context.strokeStyle;
		context.fillText(this.fit(context, this.label(context, box, width - 9), width - 9), x + 4, y + ROW_HEIGHT / 2);
	}

	// Where room is short, the function's own name says more than its package, class or template arguments.
	label(context, box, room) {
		let text = box ? box.name?.text ?? "all" : "too narrow to show";

		if (!box || text.length > 1000 || context.measureText(text).width <= room)
			return text;
		if (text.includes("::")) {
			for (let shorter; (shorter = text.replace(/(\w)<[^<>]*>/g, "$1")) !== text;)
				text = shorter;
			return context.measureText(text).width <= room ? text : text.replace(/^.*::(?=[\w~])/, "");
		}
		return box.name?.kind === Kind.user ? text.replace(/^(.*\)|.*\/\w+|runtime)\./, "") : text;
	}

	fit(context, text, room) {
		let shown = text.slice(0, room / 3);

		for (let width; shown && (width = context.measureText(shown === text ? shown : `${shown}…`).width) > room;)
			shown = shown.slice(0, Math.min(shown.length - 1, shown.length * room / width));
		return shown && shown !== text ? `${shown}…` : shown;
	}

	boxAt(x, y) {
		return this.rows[Math.floor(y / ROW_HEIGHT)]?.find(place => x >= place.x && x < place.x + place.width)?.box;
	}

	pointAt(box) {
		this.canvas.title = box?.name?.text ?? "";
		this.onChange(box ?? this.selected, this);
	}

	select(box) {
		const top = box.depth * ROW_HEIGHT, {scrollTop, clientHeight} = this.element;

		this.selected = box;
		this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
		this.paint();
		this.onChange(box, this);
	}

	press(event) {
		const {selected, rows} = this, row = rows[selected.depth]?.filter(place => place.box) ?? [];
		const beside = step => row[row.findIndex(place => place.box === selected) + step]?.box;
		const widestChild = () => rows[selected.depth + 1]?.filter(place => place.box?.parent === selected)
			.sort((a, b) => b.width - a.width)[0]?.box;
		const actions = {
			ArrowUp: () => this.select(selected.parent ?? selected),
			ArrowDown: () => this.select(widestChild() ?? selected),
			ArrowLeft: () => this.select(beside(-1) ?? selected),
			ArrowRight: () => this.select(beside(1) ?? selected),
			Enter: () => this.zoom(selected),
			Backspace: () => this.zoom(this.focus.parent ?? this.root),
		};

		if (!actions[event.key] || event.altKey || event.ctrlKey || event.metaKey)
			return;
		this.element.focus();
		actions[event.key]();
		event.preventDefault();
	}
}
