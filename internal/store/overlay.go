package store

// An overlay merges a buffer into a walk of what lies beneath it. The tree has
// no cursor, so the overlay reads ahead in batches.
type overlay struct {
	buffer   *Buffer                     // nil once exhausted
	span     Span                        // what has not been read ahead
	batch    [maxAhead/4 + maxAhead]node // two of walk's
	from, to int
}

func (o *overlay) peek() *node {
	if o.from == o.to {
		if o.buffer == nil {
			return nil
		}
		o.from, o.to = 0, 0
		o.buffer.walk(o.span, func(n node) bool {
			o.batch[o.to] = n
			o.to++
			return o.to < len(o.batch)
		})
		if o.to < len(o.batch) {
			o.buffer = nil
			return o.peek()
		}
		o.span = o.span.After(o.batch[o.to-1].key)
	}
	return &o.batch[o.from]
}

// merge passes on the overlay's nodes that come before lower, and then lower
// unless the overlay hides it. It reports whether the walk goes on.
func (o *overlay) merge(lower node, fn func(node) bool) bool {
	for n := o.peek(); n != nil; n = o.peek() {
		order := o.span.order(n.key, lower.key)
		if order > 0 {
			break
		}
		o.from++
		if more := fn(*n); !more || order == 0 {
			return more
		}
	}
	return fn(lower)
}

// drain passes on the nodes that come after everything beneath.
func (o *overlay) drain(fn func(node) bool) {
	for n := o.peek(); n != nil && fn(*n); n = o.peek() {
		o.from++
	}
}
