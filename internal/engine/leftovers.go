package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/afero"

	"github.com/ckpt/ckpt/internal/layout"
	"github.com/ckpt/ckpt/internal/lock"
	"github.com/ckpt/ckpt/internal/meta"
	"github.com/ckpt/ckpt/internal/vfs"
)

// temp is a pack's name until it is published. It names the writer too, whose
// token tells a dead one's files from a live one's.
func (w *Writer) temp(pack ulid.ULID) string {
	return filepath.Join(w.s.Layout.Packs(), pack.String()+"."+w.id.String()+vfs.TempSuffix)
}

// announce takes the writer's token, before it makes its first file.
func (w *Writer) announce() (err error) {
	if w.alive == nil {
		w.alive, _, err = w.s.token(w.id)
	}
	return err
}

func (s *Session) token(writer ulid.ULID) (lock.Release, bool, error) {
	return lock.Token(filepath.Join(s.Layout.WriterLocks(), writer.String()))
}

// Leftover is a file that a dead process did not finish.
type Leftover struct {
	Path string
	Size int64
}

// SweepLeftovers returns the unfinished packs of dead writers, and removes them
// unless dry is set.
func (s *Session) SweepLeftovers(dry bool) ([]Leftover, error) {
	files, err := s.packFolder()
	if err != nil {
		return nil, err
	}
	var swept []Leftover
	// Only someone who has the store alone writes this, so its writer is dead.
	if info, err := os.Stat(s.Layout.Database() + vfs.TempSuffix); err == nil && (dry || os.Remove(s.Layout.Database()+vfs.TempSuffix) == nil) {
		swept = append(swept, Leftover{s.Layout.Database() + vfs.TempSuffix, info.Size()})
	}
	for _, file := range files {
		stem, temporary := strings.CutSuffix(file.Name(), vfs.TempSuffix)
		_, owner, _ := strings.Cut(stem, ".")
		writer, err := ulid.ParseStrict(owner)
		if !temporary || err != nil {
			continue
		}
		release, dead, err := s.token(writer)
		if err != nil {
			return swept, err
		}
		if !dead {
			continue
		}
		release()
		path := filepath.Join(s.Layout.Packs(), file.Name())
		if dry {
			_, err = s.Fs.Stat(path)
		} else {
			err = s.Fs.Remove(path)
		}
		// If it is gone, the writer finished after the folder was listed.
		if err == nil {
			swept = append(swept, Leftover{path, file.Size()})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return swept, err
		}
	}
	if len(swept) == 0 || len(files) == 0 || dry {
		return swept, nil
	}
	return swept, vfs.Sync(s.Fs, s.Layout.Packs())
}

// PacksOnDisk returns the finished packs, whether or not the database knows them.
func (s *Session) PacksOnDisk() ([]meta.Pack, error) {
	files, err := s.packFolder()
	var packs []meta.Pack
	for _, file := range files {
		stem, finished := strings.CutSuffix(file.Name(), layout.PackSuffix)
		if id, err := ulid.ParseStrict(stem); finished && err == nil && id.String() == stem {
			packs = append(packs, meta.Pack{ID: id, Size: file.Size()})
		}
	}
	return packs, err
}

func (s *Session) packFolder() ([]fs.FileInfo, error) {
	files, err := afero.ReadDir(s.Fs, s.Layout.Packs())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return files, err
}
