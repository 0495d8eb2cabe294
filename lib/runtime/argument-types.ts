// The static types of a kernel's arguments, from its `params` list.
import type { ArrayType, LocalType, ParameterType, PointerType, StructType } from '../core/parameters';
import type { Scalar, ScalarValue } from '../core/scalars';
import type { AnyArray, DeviceArray } from './device-array';

type Held<Element> = Element extends 'bool' ? 'bool' | 'u8' : Element extends Scalar ? Element : Scalar;

/** What JavaScript gives for one parameter. With `Moves`, as in `offload`, a pointer takes a typed array too. */
export type Argument<Type, Moves extends boolean = false> = Type extends Scalar
  ? ScalarValue<Type>
  : Type extends PointerType<infer Element>
    ? (Moves extends true ? AnyArray<Held<Element>> : DeviceArray<Held<Element>>) | null
    : Type extends LocalType
      ? number
      : Type extends ArrayType<infer Element>
        ? ArrayLike<Argument<Element, Moves>>
        : Type extends StructType<infer Fields>
          ? { readonly [Name in keyof Fields]: Argument<Fields[Name], Moves> }
          : ArrayBufferView | DeviceArray;

/** The arguments of a kernel. Without a `params` list they are checked only when it is launched. */
export type Arguments<
  Params extends readonly ParameterType[],
  Moves extends boolean = false,
> = number extends Params['length']
  ? readonly unknown[]
  : { readonly [Index in keyof Params]: Argument<Params[Index], Moves> };
