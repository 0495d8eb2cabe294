// liboffload's constants as the package and its users see them, whichever release is installed.
// Where a release numbers them otherwise, its adapter translates.
export * from './generated/llvm-23/constants';
