package engine

// Handle is embedded in store.Store. Through it ckpt's other packages reach the
// engine, with nothing exported for that.
type Handle struct{ opened *Engine }

// NewHandle returns the handle of e.
func NewHandle(e *Engine) Handle { return Handle{e} }

func (h Handle) engine() *Engine { return h.opened }

// Of returns the engine of a *store.Store.
func Of(store interface{ engine() *Engine }) *Engine { return store.engine() }
