// The static types of a kernel's arguments, from its `params` list.
import type { ElementType } from '../core/elements';
import type { ArrayType, LocalType, ParameterType, PointerType, StructType } from '../core/parameters';
import type { Scalar, ScalarValue, TypedArrays } from '../core/scalars';
import type { AnyArray, DeviceArray } from './device-array';

/** The types whose arrays hold the same bits as those of another type. */
interface StandIns {
  bool: 'u8';
  f16: 'u16';
  bf16: 'u16';
}

/** The element types of the arrays that may stand behind a pointer to `Element`. */
type Held<Element> = Element extends keyof StandIns
  ? Element | StandIns[Element]
  : Element extends Scalar
    ? Element
    : Element extends StructType
      ? Element | Scalar
      : ElementType;

/** The arrays of just this type. TypeScript can see that a generic array is one of these, but not that it is `Held`. */
type Exactly<Element, Moves> =
  DeviceArray<Element & ElementType> | (Moves extends true ? TypedArrays[Element & Scalar] : never);

/** What JavaScript gives for one parameter. With `Moves`, as in `offload`, a pointer takes a typed array too. */
export type Argument<Type, Moves extends boolean = false> = Type extends Scalar
  ? ScalarValue<Type>
  : Type extends PointerType<infer Element>
    ? (Moves extends true ? AnyArray<Held<Element>> : DeviceArray<Held<Element>>) | Exactly<Element, Moves> | null
    : Type extends LocalType
      ? number
      : Type extends ArrayType<infer Element>
        ? ArrayLike<Argument<Element, Moves>>
        : Type extends StructType<infer Fields>
          ? { readonly [Name in keyof Fields]: Argument<Fields[Name], Moves> }
          : ArrayBufferView | DeviceArray<ElementType>;

/** The arguments of a kernel. Without a `params` list they are checked only when it is launched. */
export type Arguments<
  Params extends readonly ParameterType[],
  Moves extends boolean = false,
> = number extends Params['length']
  ? readonly unknown[]
  : { readonly [Index in keyof Params]: Argument<Params[Index], Moves> };
