/** OpenMP's reference counts on one device for one array, of which every item is a range `[begin, end]` of elements. */
class MappingModel {
  /** Each has its range, its `count`, and the device's `values` by the host's indices. */
  entries = [];

  constructor(host) {
    this.host = [...host];
  }

  /** The entry that contains a range, or `absent`, or `overlap`. */
  find([begin, end]) {
    const entry = this.entries.find((each) => each.begin < end && begin < each.end);
    if (entry === undefined) return 'absent';
    return begin < entry.begin || entry.end < end ? 'overlap' : entry;
  }

  /** Why a directive must be refused, or null. */
  problemWith({ range, present }) {
    const found = this.find(range);
    return found === 'overlap' || (found === 'absent' && present) ? found : null;
  }

  /** Carries out an `enter`, `update` or `exit` that has no problem. */
  apply({ directive, type, range, always }) {
    let entry = this.find(range);
    if (entry === 'absent' && directive !== 'enter') return;
    if (entry === 'absent') this.entries.push((entry = { begin: range[0], end: range[1], count: 0, values: [] }));
    if (directive === 'enter') entry.count++;
    if (directive === 'exit') entry.count = type === 'delete' ? 0 : entry.count - 1;
    const copies = directive === 'update' || always || entry.count === (directive === 'enter' ? 1 : 0);
    for (let index = range[0]; copies && index < range[1]; index++) {
      if (type === 'to') entry.values[index] = this.host[index];
      if (type === 'from') this.host[index] = entry.values[index];
    }
    if (entry.count === 0) this.entries.splice(this.entries.indexOf(entry), 1);
  }
}

module.exports = { MappingModel };
