// Finds the user's file and line behind a place in a function's text. Only V8's inspector knows which script a function
// belongs to, and that script's source map, whichever tool has loaded it.
import { readFileSync } from 'node:fs';
import type * as inspector from 'node:inspector';
import { SourceMap, type SourceMapPayload } from 'node:module';
import { isAbsolute } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { runInThisContext } from 'node:vm';
import { type Node, type Source, sourceOf } from './syntax';

/** A place in a file that the user wrote. */
export interface Origin {
  readonly file: string;
  /** Counted from 1. */
  readonly line: number;
  /** The text of that line, where a source map leads there. */
  readonly text?: string;
  /** The name at that very place, likewise. */
  readonly name?: string;
}

interface Script {
  readonly url: URL;
  readonly lines: string[];
  readonly startLine: number;
  readonly startColumn: number;
  readonly map?: { readonly decoded: SourceMap; readonly payload: SourceMapPayload; readonly url: URL };
}

/** Where a function's text begins, counted from 0. */
interface FunctionStart {
  readonly script: Script;
  readonly line: number;
  readonly column: number;
}

const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/;
const PARKING_PLACE = 'llvm-offload.located';
/** A tool maps an imported name at most this far before it, at the bracket of `(0, module.name)`. */
const NAME_SLACK = '(0, '.length;

function urlOf(location: string, base?: URL): URL {
  return isAbsolute(location) ? pathToFileURL(location) : new URL(location, base);
}

function readMap(location: string, script: URL): Script['map'] {
  const inline = /^data:[^,]*;base64,/.exec(location);
  const url = inline ? script : urlOf(location, script);
  const json = inline ? Buffer.from(location.slice(inline[0].length), 'base64') : readFileSync(url);
  const payload = JSON.parse(new TextDecoder().decode(json)) as SourceMapPayload;
  return { decoded: new SourceMap(payload), payload, url };
}

/** A place is a courtesy: a missing map, a deleted source or a forbidden inspector must not hide the real error. */
function ifPossible<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Locates nodes. The inspector is connected at the first question about a function, until `close`. */
export class Locator {
  private session: inspector.Session | undefined;
  private readonly parsed = new Map<string, inspector.Debugger.ScriptParsedEventDataType>();
  private readonly scripts = new Map<string, Script>();
  private readonly starts = new Map<Source, FunctionStart | undefined>();
  private readonly originalLines = new Map<string, string[] | undefined>();

  /** Undefined for a function that came from no file, such as one made by `new Function`. */
  originOf(node: Node): Origin | undefined {
    const source = sourceOf(node);
    if (!this.starts.has(source))
      this.starts.set(
        source,
        ifPossible(() => this.startOf(source)),
      );
    const start = this.starts.get(source);
    if (start === undefined || !node.loc) return undefined;
    const line = start.line + node.loc.start.line - 1;
    const column = node.loc.start.column + (line === start.line ? start.column - source.offset : 0);
    const mapped = ifPossible(() => this.mapped(start.script, line, column));
    return mapped ?? { file: fileURLToPath(start.script.url.href), line: line + 1 };
  }

  close(): void {
    this.session?.disconnect();
    this.session = undefined;
    this.parsed.clear();
  }

  /** A session in the same thread answers before `post` returns. */
  private ask<Answer>(method: string, parameters: object = {}): Answer {
    let answer: unknown;
    this.session?.post(method, parameters, (_, result) => (answer = result));
    return answer as Answer;
  }

  private connect(): void {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- It throws in a Node built without the inspector.
    const { Session } = require('node:inspector') as typeof inspector;
    const session = new Session();
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => this.parsed.set(params.scriptId, params));
    this.session = session;
    this.ask('Debugger.enable');
  }

  private startOf({ fn, text, offset, root }: Source): FunctionStart {
    if (this.session === undefined) this.connect();
    // The inspector evaluates in the main context, whose global object is not that of a jest suite.
    const global = runInThisContext('globalThis') as Record<symbol, unknown>;
    global[Symbol.for(PARKING_PLACE)] = fn;
    const expression = `globalThis[Symbol.for('${PARKING_PLACE}')]`;
    const { result } = this.ask<inspector.Runtime.EvaluateReturnType>('Runtime.evaluate', { expression });
    delete global[Symbol.for(PARKING_PLACE)];
    const { internalProperties } = this.ask<inspector.Runtime.GetPropertiesReturnType>('Runtime.getProperties', {
      objectId: result.objectId,
      ownProperties: true,
    });
    const location = internalProperties?.find(({ name }) => name === '[[FunctionLocation]]')?.value?.value as unknown;
    const { scriptId, lineNumber, columnNumber } = location as Required<inspector.Debugger.Location>;
    const script = this.script(scriptId);
    // V8 points at the parameters, which may follow a keyword and a name.
    const isArrow = root.type === 'ArrowFunctionExpression';
    const before = text.slice(offset, isArrow ? offset : text.indexOf('(', offset)).split(LINE_BREAK);
    const line = lineNumber - script.startLine - (before.length - 1);
    const end = columnNumber - (lineNumber === script.startLine ? script.startColumn : 0);
    return { script, line, column: (before.length > 1 ? script.lines[line].length : end) - before[0].length };
  }

  private script(scriptId: string): Script {
    const known = this.scripts.get(scriptId);
    if (known !== undefined) return known;
    const {
      url: name,
      sourceMapURL,
      startLine,
      startColumn,
    } = this.parsed.get(scriptId) as inspector.Debugger.ScriptParsedEventDataType;
    const url = pathToFileURL(fileURLToPath(urlOf(name).href));
    const { scriptSource } = this.ask<{ scriptSource: string }>('Debugger.getScriptSource', { scriptId });
    const map = sourceMapURL ? ifPossible(() => readMap(sourceMapURL, url)) : undefined;
    const script = { url, lines: scriptSource.split(LINE_BREAK), startLine, startColumn, map };
    this.scripts.set(scriptId, script);
    return script;
  }

  private mapped({ map }: Script, line: number, column: number): Origin | undefined {
    const entry = map?.decoded.findEntry(line, column);
    if (map === undefined || entry === undefined || !('originalSource' in entry) || !entry.originalSource) return;
    const { sourceRoot, sources, sourcesContent } = map.payload;
    const url = urlOf((sourceRoot ? sourceRoot.replace(/\/?$/, '/') : '') + entry.originalSource, map.url);
    const file = url.protocol === 'file:' ? fileURLToPath(url.href) : url.href;
    if (!this.originalLines.has(file)) {
      const content =
        sourcesContent?.[sources.indexOf(entry.originalSource)] ?? ifPossible(() => readFileSync(file, 'utf8'));
      this.originalLines.set(file, content?.replace(/^\ufeff/, '').split(LINE_BREAK));
    }
    const text = this.originalLines.get(file)?.[entry.originalLine];
    const isExact = entry.generatedLine === line && column - entry.generatedColumn <= NAME_SLACK;
    const name = isExact ? /^[\p{ID_Start}$_][\p{ID_Continue}$]*/u.exec(text?.slice(entry.originalColumn) ?? '') : null;
    return { file, line: entry.originalLine + 1, text, name: name?.[0] };
  }
}
