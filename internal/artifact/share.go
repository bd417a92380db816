package artifact

import (
	"context"
	"errors"

	"golang.org/x/sync/singleflight"
)

var errAbandoned = errors.New("the caller who did the work gave up")

// share runs work once for all who ask for key at the same time. The work
// runs under its first caller's ctx; if that ends, another caller takes over.
func share[T any](ctx context.Context, flights *singleflight.Group, key string, work func() (T, error)) (T, error) {
	for ctx.Err() == nil {
		results := flights.DoChan(key, func() (any, error) {
			value, err := work()
			if err != nil && ctx.Err() != nil {
				err = errAbandoned
			}
			return value, err
		})
		select {
		case result := <-results:
			if !errors.Is(result.Err, errAbandoned) {
				return result.Val.(T), result.Err
			}
		case <-ctx.Done():
		}
	}
	var none T
	return none, ctx.Err()
}
