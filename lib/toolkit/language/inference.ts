// Carries a change of type from one assignment to the next within a pass. Without this, a chain of N assignments that
// widen each other would take N passes. Anything missed here is still found by the next pass.
import type { Frame, Pass, Step, Variable } from './frame';
import { blaming, type Node } from './syntax';

/** Runs `work`, and remembers it to run again when the type of a variable that it touches changes. */
export function asStep(frame: Frame, node: Node, work: () => unknown): void {
  const { translation, targets, path } = frame;
  const { pass, calling } = translation;
  if (pass.currentStep?.frame === frame) return void work();
  const run = (): void => {
    const outer = pass.currentStep;
    pass.currentStep = step;
    work();
    pass.currentStep = outer;
  };
  const step: Step = {
    frame,
    repeat() {
      [translation.calling, frame.targets, frame.path] = [calling, targets, path];
      blaming(node, () => frame.divert(run));
    },
  };
  run();
}

/** Notes that the current step reads or writes a variable. */
export function noteUse(variable: Variable): void {
  const { steps, currentStep } = variable.owner.translation.pass;
  if (currentStep !== undefined) steps.set(variable, (steps.get(variable) ?? new Set()).add(currentStep));
}

/** Notes that a variable's type, or the way that C holds it, has changed. */
export function noteChange(variable: Variable): void {
  const { pass } = variable.owner.translation;
  pass.changed = true;
  for (const step of pass.steps.get(variable) ?? []) pass.outdated.add(step);
}

/** Repeats the outdated steps of a finished pass, for their effect on types alone, until none is left. */
export function settle({ outdated }: Pass): void {
  for (const step of outdated) {
    outdated.delete(step);
    step.repeat();
  }
}
