import * as ir from '../../lib/toolkit/ir';

const TEXT = String.raw`; ModuleID = 'kernel.cu'
%struct.Pair = type { i8, double }
@"odd \22name\22" = addrspace(4) externally_initialized constant [2 x i32] zeroinitializer, align 4, !dbg !1
@text = private constant [24 x i8] c"@sinf, !dbg !3 (global \00"

define dso_local ptx_kernel void @k(ptr byval({ i8, i32 }) align 4 %0, i32 noundef %1) #1 !dbg !2 {
    #dbg_declare(ptr %0, !1, !DIExpression(), !3)
  %3 = tail call float @llvm.sin.f32(float noundef 1.0), !dbg !3
  switch i32 %1, label %"the end" [
    i32 0, label %4
  ], !dbg !3

4:                                                ; preds = %2
  %5 = call float @sinf(float %3)
  br label %"the end"

"the end":
  ret void
}

declare float @sinf(float)
declare float @llvm.sin.f32(float)
attributes #1 = { "nvvm.maxntid"="16,8" }
!1 = !DIGlobalVariableExpression(var: !2, expr: !DIExpression(DW_OP_constu, 4))
!2 = distinct !DISubprogram(name: "a<b, line: 9) \C3\A9\\", line: 3, types: !4)
!3 = !DILocation(line: 5, scope: !2)
!4 = !{null, !3}
`;

describe('a module', () => {
  it('has blocks of whole instructions, and reads back as it was printed', () => {
    const module = ir.parseModule(TEXT);
    const { blocks } = module.definitions[0];
    expect(blocks.map(({ label, lines }) => [label, lines.length])).toEqual([
      ['', 2],
      ['%4', 2],
      ['%"the end"', 1],
    ]);
    expect(ir.successorsOf(blocks[0])).toEqual(['%"the end"', '%4']);
    expect(ir.parseModule(ir.printModule(module))).toEqual(module);
  });

  it('describes its kernels and variables', () => {
    const module = ir.parseModule(TEXT);
    const [kernel] = module.definitions.filter(ir.isKernel);
    expect(ir.parametersOf(kernel)).toEqual(['ptr byval({ i8, i32 }) align 4 %0', 'i32 noundef %1']);
    expect(ir.launchBoundOf(module, kernel)).toBe(128);
    const variables = module.lines.map(ir.parseVariable).filter(Boolean);
    expect(variables.map(({ name, isFixed }) => [ir.symbolOf(name), isFixed])).toEqual([
      ['odd "name"', false],
      ['text', true],
    ]);
  });

  it('renames declarations, merges those that meet, and leaves strings alone', () => {
    const module = ir.parseModule(TEXT);
    ir.renameDeclarations(module, () => '@__nv_sinf');
    expect(ir.declaredFunctions(module)).toEqual(['@__nv_sinf']);
    expect(ir.linesOf(module.definitions[0]).map(ir.parseCall).filter(Boolean)).toEqual([
      { result: '%3', callee: '@__nv_sinf', operands: ['float noundef 1.0'] },
      { result: '%5', callee: '@__nv_sinf', operands: ['float %3'] },
    ]);
    expect(ir.printModule(module)).toContain('c"@sinf, ');
  });
});

it('reads names in quotes, whatever is in them', () => {
  const lines = ['@"a$_0 = b" = global i8 0', 'declare %"x @y" @"gr\\C3\\B6\\C3\\9Fe"()', '!1 = !{ptr @a}'];
  expect(lines.map(ir.definedSymbolOf)).toEqual(['a$_0 = b', 'größe', undefined]);
  const operand = 'ptr noundef byval(%"struct.A<void (*)(int (*)(char))>::B") align 4 %"a b"';
  expect([ir.typeOf(operand), ir.valueOf(operand)]).toEqual(['ptr', '%"a b"']);
});

it('reads debug information whose strings look like fields', () => {
  const module = ir.parseModule(TEXT);
  const debug = new ir.DebugInfo(module);
  const { kind, fields } = debug.attachedTo(module.definitions[0].head);
  expect([kind, ir.unquote(fields.name), fields.line]).toEqual(['DISubprogram', 'a<b, line: 9) é\\', '3']);
  expect(debug.tuple(fields.types).map((node) => node?.fields.line)).toEqual([undefined, '5']);
  expect(module.lines.slice(1, 3).map((line) => debug.attachedTo(line)?.id)).toEqual(['!1', undefined]);
});

describe('a layout', () => {
  it.each([
    ['%struct.Pair', 16, 8, 16],
    ['<{ i8, double }>', 9, 1, 9],
    ['[3 x { i16, i8 }]', 12, 2, 12],
    ['<3 x float>', 16, 16, 12],
    ['i24', 4, 4, 3],
  ])('of %s is that of C', (type, size, alignment, storeSize) => {
    expect(ir.layoutsIn(ir.parseModule(TEXT))(type)).toEqual({ size, alignment, storeSize });
  });

  it('of a struct that doubles 40 times is found without visiting each member', () => {
    const lines = Array.from({ length: 40 }, (_, i) => `%s${i + 1} = type { %s${i}, %s${i} }`);
    expect(ir.layoutsIn({ lines: ['%s0 = type { i8 }', ...lines], definitions: [] })('%s40').size).toBe(2 ** 40);
  });
});
