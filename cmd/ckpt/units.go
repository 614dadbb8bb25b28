package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ckpt/ckpt/internal/base/text"
)

const day = 24 * time.Hour

// ageFlag is a duration that also knows days and weeks. Zero is the shortest
// age there is, since to the library it would mean no limit.
type ageFlag time.Duration

func (f *ageFlag) Type() string { return "age" }

func (f *ageFlag) String() string {
	switch d := time.Duration(*f); {
	case d == 0:
		return ""
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	default:
		return d.Round(time.Millisecond).String()
	}
}

func (f *ageFlag) Set(value string) error {
	d, err := text.ParseAge(value)
	if err != nil {
		return err
	}
	*f = ageFlag(max(d, 1))
	return nil
}

// sizeFlag is a number of bytes above zero.
type sizeFlag int64

func (f *sizeFlag) Type() string { return "size" }

func (f *sizeFlag) String() string { return strconv.FormatInt(int64(*f), 10) }

func (f *sizeFlag) Set(value string) error {
	n, err := humanize.ParseBytes(value)
	// The parser would drop a comma, which to many people is the decimal point.
	if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(value, ",") {
		return errors.New("write a size above zero, such as 500MiB or 1.5GB")
	}
	*f = sizeFlag(n)
	return nil
}

// sinceFlag is a time, given as an age or as a date in the local zone.
type sinceFlag time.Time

func (f *sinceFlag) Type() string   { return "when" }
func (f *sinceFlag) String() string { return "" }

func (f *sinceFlag) Set(value string) error {
	t, err := text.ParseTime(value, time.Now())
	*f = sinceFlag(t)
	return err
}
