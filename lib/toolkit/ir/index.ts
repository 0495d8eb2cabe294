// Reads and edits LLVM IR as text, in the form that LLVM prints: one instruction or one definition to a line.
export * from './debug-info';
export * from './layout';
export * from './module';
export * from './syntax';
