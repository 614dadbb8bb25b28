package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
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
	inHours := regexp.MustCompile(`[\d.]+[dw]`).ReplaceAllStringFunc(value, func(part string) string {
		n, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			n *= 7
		}
		return fmt.Sprintf("%fh", n*24)
	})
	d, err := time.ParseDuration(inHours)
	if err != nil || d < 0 {
		return errors.New("write a number and a unit: s, m (minutes), h, d or w")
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
	// It would drop a comma, which to many people is the decimal point.
	if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(value, ",") {
		return errors.New("write a size above zero, such as 500MiB or 1.5GB")
	}
	*f = sizeFlag(n)
	return nil
}
