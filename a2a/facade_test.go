package a2a_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/a2a"
	"github.com/ckpt/ckpt/agent"
	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/store"
)

func TestADispatchSeesEveryRegistrationThatHasReturned(t *testing.T) {
	w := newWorld(t)
	before := len(w.Operations())
	registered := make(chan string)
	var writers, readers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			for j := range 25 {
				name := fmt.Sprintf("op.%d.%d", i, j)
				assert.NoError(t, w.RegisterService(answers(name)))
				registered <- name
			}
		})
		readers.Go(func() {
			for name := range registered {
				result, err := w.Dispatch(t.Context(), name, nil)
				assert.NoError(t, err)
				assert.Equal(t, `"`+name+`"`, string(result))
				assert.True(t, slices.ContainsFunc(w.Operations(), func(op a2a.Operation) bool { return op.Name == name }))
			}
		})
	}
	writers.Wait()
	close(registered)
	readers.Wait()
	assert.Len(t, w.Operations(), before+200)
}

func TestOnlyOneOfRacingRegistrationsGetsAName(t *testing.T) {
	w := newWorld(t)
	outcomes := make([]error, 16)
	var all sync.WaitGroup
	for i := range outcomes {
		all.Go(func() { outcomes[i] = w.RegisterService(answers("same")) })
	}
	all.Wait()
	assert.Equal(t, []error{nil}, slices.DeleteFunc(outcomes, func(err error) bool { return errors.Is(err, store.ErrExists) }))
}

func TestAServiceMayRegisterAndDispatch(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.RegisterService(service("outer", func(ctx context.Context) (json.RawMessage, error) {
		if err := w.RegisterService(answers("inner")); err != nil {
			return nil, err
		}
		return w.Dispatch(ctx, "inner", nil)
	})))
	assert.Equal(t, "inner", do[string](w, "outer", nil))
}

func TestASlowServiceDelaysNobody(t *testing.T) {
	w := newWorld(t)
	slow := w.slow()
	var call sync.WaitGroup
	call.Go(func() { assert.Equal(t, "late", do[string](w, "slow", nil)) })
	<-slow.entered
	assert.NoError(t, w.RegisterService(answers("quick")))
	assert.Equal(t, "quick", do[string](w, "quick", nil))
	assert.EqualValues(t, 1, w.create(nil).Number)
	close(slow.release)
	call.Wait()
}

func TestAnUnknownOperationIsToldTheKnownOnes(t *testing.T) {
	_, err := newWorld(t).fails(a2a.UnknownOperation, "checkpoint.make", nil)
	assert.ErrorContains(t, &err, "checkpoint.create, checkpoint.diff")
}

func TestBadParametersAreRefusedBeforeAnyWork(t *testing.T) {
	w := newWorld(t)
	for _, params := range []string{`{`, `[]`, `"x"`, `{"mesage":"x"}`, `{"Message":"x"}`, `{"message":1}`, `{"tags":"x"}`, `{} {}`} {
		_, err := w.Dispatch(t.Context(), "checkpoint.create", json.RawMessage(params))
		var failure *a2a.Error
		require.ErrorAs(t, err, &failure, params)
		assert.Equal(t, a2a.InvalidParams, failure.Code, params)
	}
	w.fails(a2a.InvalidParams, "checkpoint.list", obj{"limit": -1})
	w.fails(a2a.InvalidParams, "plan.run", nil)
	assert.Empty(t, w.list())
}

func TestAPanicIsAnErrorAndTheFacadeGoesOn(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.RegisterService(service("boom", func(context.Context) (int, error) { panic("ouch") })))
	_, err := w.fails(a2a.Panicked, "boom", nil)
	assert.ErrorIs(t, &err, agent.ErrPanic)
	assert.ErrorContains(t, &err, "ouch")
	assert.Empty(t, w.list())
}

func TestAServicesErrorKeepsItsCauseAndGetsACode(t *testing.T) {
	w := newWorld(t)
	for code, cause := range map[a2a.Code]error{
		a2a.Failed: errors.Join(context.Canceled, agent.ErrNotRolledBack), a2a.Cancelled: context.Canceled,
		a2a.TooLarge: fsdir.ErrTooLarge, a2a.Conflict: store.ErrInUse, a2a.InvalidParams: store.ErrAmbiguous,
	} {
		require.NoError(t, w.RegisterService(service(string(code), func(context.Context) (int, error) { return 1, cause })))
		result, err := w.fails(code, string(code), nil)
		assert.ErrorIs(t, &err, cause)
		assert.Nil(t, result)
	}
	require.NoError(t, w.RegisterService(service("unencodable", func(context.Context) (chan int, error) { return nil, nil })))
	w.fails(a2a.Failed, "unencodable", nil)
}

func TestAMalformedServiceIsRefused(t *testing.T) {
	w, op := newWorld(t), a2a.Operation{Name: "x"}
	for _, s := range []a2a.Service{
		{}, answers(""), a2a.NewService[none, int](op, nil),
		a2a.NewService(op, func(context.Context, int) (int, error) { return 0, nil }),
		a2a.NewService(op, func(context.Context, struct{ C chan int }) (int, error) { return 0, nil }),
	} {
		assert.ErrorIs(t, w.RegisterService(s), store.ErrInvalid)
	}
}

func TestOperationsAreCopies(t *testing.T) {
	w := newWorld(t)
	clear(w.Operations()[0].Params)
	assert.True(t, json.Valid(w.Operations()[0].Params))
}

func TestBadOptionsAreRefused(t *testing.T) {
	w := newWorld(t)
	roots := []string{w.work.Path}
	for _, opts := range []a2a.Options{
		{}, {Roots: []string{""}}, {Roots: []string{w.work.At("file")}}, {Roots: roots, Dir: w.work.At("missing")},
		{Roots: roots, Plans: []agent.Plan{{}}}, {Roots: roots, Plans: []agent.Plan{{Name: "a"}, {Name: "a"}}},
	} {
		_, err := a2a.New(w.store, w.handlers, opts)
		assert.ErrorIs(t, err, store.ErrInvalid, "%+v", opts)
	}
}
