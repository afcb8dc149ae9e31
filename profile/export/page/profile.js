// SPDX-License-Identifier: GPL-2.0-only
// The profile's tree of calls. Nothing here recurses, since a stack may have thousands of frames.

const Kind = {user: 0, kernel: 1, jit: 2, unnamed: 3, thread: 4};
const NOW = 0, BASE = 1;

class Profile {
	// A name is [text, object, kind, always inlined]. A stack is [samples, samples of the base, the number of
	// frames that it shares with the one before, its other frames...], and the stacks are sorted.
	constructor({about, names, stacks}) {
		this.about = about;
		this.comparing = about.sides.length > 1;
		this.names = names.map(([text, object, kind, inlined], id) =>
			({id, text, object, kind, inlined, self: [0, 0], total: [0, 0]}));
		this.buildTree(stacks);
		this.countFunctions();
	}

	// Calls are numbered in preorder, so those below a call reach from the next one to its `end`. 0 is the root.
	buildTree(stacks) {
		const size = stacks.reduce((sum, stack) => sum + stack.length - 3, 1), path = [0];
		const counts = () => [new Float64Array(size), new Float64Array(size)];
		let next = 1;

		[this.name, this.parent, this.end] = [0, 0, 0].map(() => new Int32Array(size));
		[this.size, this.self, this.total] = [size, counts(), counts()];
		for (const stack of stacks) {
			path.length = stack[2] + 1;
			for (let i = 3; i < stack.length; i++) {
				this.name[next] = stack[i];
				this.parent[next] = path[path.length - 1];
				path.push(next++);
			}
			for (const side of [NOW, BASE])
				this.self[side][next - 1] = this.total[side][next - 1] = stack[side];
		}
		for (let call = size - 1; call > 0; call--) {
			const parent = this.parent[call];

			this.end[call] ||= call + 1;
			this.end[parent] ||= this.end[call];
			this.total[NOW][parent] += this.total[NOW][call];
			this.total[BASE][parent] += this.total[BASE][call];
		}
		this.samples = [this.total[NOW][0], this.total[BASE][0]];
	}

	// A function that recurses counts once for a sample.
	countFunctions() {
		const countedUntil = new Int32Array(this.names.length);

		for (let call = 1; call < this.size; call++) {
			const name = this.names[this.name[call]], outermost = call >= countedUntil[name.id];

			for (let side = NOW; side <= BASE; side++) {
				name.self[side] += this.self[side][call];
				name.total[side] += outermost ? this.total[side][call] : 0;
			}
			if (outermost)
				countedUntil[name.id] = this.end[call];
		}
	}

	// The samples that have a frame whose name is marked in `matches`.
	countMatches(matches, side) {
		let samples = 0;

		for (let call = 1; call < this.size; call++)
			if (matches[this.name[call]]) {
				samples += this.total[side][call];
				call = this.end[call] - 1;
			}
		return samples;
	}

	share(samples, side) {
		return samples[side] / (this.samples[side] || 1);
	}

	change(samples) {
		return this.share(samples, NOW) - this.share(samples, BASE);
	}
}

// A box of the flame graph. Its children are made when they are first drawn.
class Box {
	constructor(parent, name) {
		this.parent = parent;
		this.depth = parent ? parent.depth + 1 : 0;
		this.name = name;
		this.samples = [0, 0];
		this.made = null;
	}

	children(profile) {
		return this.made ??= this.makeChildren(profile);
	}
}

class CalleeBox extends Box {
	constructor(profile, parent = null, call = 0) {
		super(parent, parent && profile.names[profile.name[call]]);
		this.call = call;
		this.samples = [profile.total[NOW][call], profile.total[BASE][call]];
	}

	makeChildren(profile) {
		const children = [];

		for (let call = this.call + 1; call < profile.end[this.call]; call = profile.end[call])
			children.push(new CalleeBox(profile, this, call));
		return children;
	}
}

// In the inverted view. `climbs` has two calls for each stack: where it ends, and the caller that comes next.
class CallerBox extends Box {
	constructor(parent, name) {
		super(parent, name);
		this.climbs = [];
	}

	static root(profile) {
		const root = new CallerBox(null, null);

		root.samples = profile.samples;
		for (let call = 1; call < profile.size; call++)
			if (profile.self[NOW][call] || profile.self[BASE][call])
				root.climbs.push(call, call);
		return root;
	}

	makeChildren(profile) {
		const byName = new Map();

		for (let i = 0; i < this.climbs.length; i += 2) {
			const last = this.climbs[i], call = this.climbs[i + 1];

			if (call === 0)
				continue;
			let child = byName.get(profile.name[call]);
			if (!child)
				byName.set(profile.name[call], child = new CallerBox(this, profile.names[profile.name[call]]));
			child.samples[NOW] += profile.self[NOW][last];
			child.samples[BASE] += profile.self[BASE][last];
			child.climbs.push(last, profile.parent[call]);
		}
		this.climbs = null;
		return [...byName.values()].sort((a, b) => b.samples[NOW] - a.samples[NOW] || a.name.id - b.name.id);
	}
}
