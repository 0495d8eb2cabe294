export type { Rect } from '../core/rectangles';
