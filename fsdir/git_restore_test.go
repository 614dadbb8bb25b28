package fsdir_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/fsdir"
	"github.com/ckpt/ckpt/internal/platform/vfs"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/faultfs"
	"github.com/ckpt/ckpt/store"
)

func TestPlainRollbackBringsBackARepositoryThatIsGone(t *testing.T) {
	for name, wreck := range map[string]func(f *fixture){
		"its folder": func(f *fixture) { f.Remove(".git") },
		"all in its folder": func(f *fixture) {
			f.Remove(".git")
			f.Write(".git/config", "")
		},
		"the directory": func(f *fixture) { f.Remove(".") },
	} {
		t.Run(name, func(t *testing.T) {
			f := inRepository(t)
			f.Git("gc", "--quiet")
			f.commit("b", "second")
			f.Write(".git/hooks/pre-commit", "exit 0")
			before, cp := f.gitState(), f.save()
			wreck(f)

			res := f.back(cp)
			require.Equal(t, before, f.gitState())
			require.Equal(t, []fsdir.GitChange{{Path: ".", Summary: "the repository brought back", Whole: true}}, res.Git)
			require.Len(t, res.Warnings, 1)
			require.Contains(t, res.Warnings[0], ".git/hooks/pre-commit")
			require.NotContains(t, fmt.Sprint(res.Changes), ".git")

			require.Contains(t, pathsOf(f.undo().Kept), ".git")
			f.Git("fsck")
		})
	}
}

func TestPlainRollbackMovesNoBranchAndNamesTheFlag(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		cp := f.save()
		f.commit("a", "second")
		folder := f.Sub(".git").Tree()
		res := f.back(cp)
		require.Equal(t, folder, f.Sub(".git").Tree())
		require.Len(t, res.Warnings, 1)
		require.Contains(t, res.Warnings[0], "branch main moved, index changed")
		require.Contains(t, res.Warnings[0], "--git")
	})
}

func TestRollbackWithGitTakesBackWhatAgentsDo(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		for want, damage := range map[string]func(f *fixture){
			"2 stashes dropped":                func(f *fixture) { f.Git("stash", "clear") },
			"1 stash dropped":                  func(f *fixture) { f.Git("stash", "drop", "stash@{1}") },
			"branch idea/one deleted":          func(f *fixture) { f.Git("branch", "-D", "idea/one") },
			"branch main moved, index changed": func(f *fixture) { f.Git("reset", "--hard", "HEAD~") },
			"HEAD switched to other, branch other created, tag v1 deleted, tag v2 created": func(f *fixture) {
				f.Git("checkout", "-b", "other")
				f.Git("tag", "-d", "v1")
				f.Git("tag", "-a", "-m", "two", "v2")
			},
			"branch idea created, branch idea/one deleted": func(f *fixture) { f.Git("branch", "-m", "idea/one", "idea") },
		} {
			for _, packed := range []bool{false, true} {
				t.Run(fmt.Sprint(want, " packed=", packed), func(t *testing.T) {
					f := format.repository(t)
					f.Git("checkout", "-b", "idea/one")
					f.commit("idea", "only on the branch")
					f.Git("checkout", "main")
					f.commit("a", "second")
					f.Git("tag", "-a", "-m", "one", "v1")
					for _, content := range []string{"stashed", "stashed too"} {
						f.Write("a", content)
						f.Git("stash")
					}
					f.Write("a", "staged")
					f.Git("add", "a")
					if packed {
						f.Git("gc", "--quiet")
					}
					summary := f.gitRoundTrip(func() {
						damage(f)
						if packed {
							f.Git("gc", "--quiet", "--prune=now")
						}
					})
					require.Equal(t, want, summary)
				})
			}
		}
	})
}

func TestStashThatWasCollectedAppliesAgain(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		f.Write("a", "precious")
		f.Git("stash")
		cp := f.save()
		f.Git("stash", "clear")
		f.forgetUnreachable()
		f.backWithGit(cp)
		f.Git("stash", "pop")
		require.Equal(t, "precious", f.Read("a"))
	})
}

func TestOperationUnderWayComesAndGoes(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		for _, operation := range []string{"merge", "rebase"} {
			t.Run(operation, func(t *testing.T) {
				f := format.repository(t)
				f.Git("branch", "other")
				f.commit("a", "ours")
				f.Git("checkout", "other")
				f.commit("a", "theirs")
				require.Contains(t, f.gitRoundTrip(func() { f.gitFails(operation, "main") }), operation+" under way")
				require.False(t, f.Exists(".git/rebase-merge"))
				f.undo()
				require.Contains(t, f.gitRoundTrip(func() { f.Git(operation, "--abort") }), operation+" ended")
				f.Git(operation, "--abort")
			})
		}
	})
}

func TestObjectsAndRemoteTrackingRefsStayAndCodeIsNamed(t *testing.T) {
	f := inRepository(t)
	f.Write(".git/hooks/pre-push", "exit 1")
	f.Git("update-index", "--split-index")
	cp := f.save()
	f.Git("update-index", "--no-split-index")
	shared, err := filepath.Glob(f.At(".git/sharedindex.*"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(shared[0]))
	f.commit("a", "fetched")
	f.Git("update-ref", "refs/remotes/origin/main", "HEAD")
	f.Git("config", "alias.st", "status")
	f.Remove(".git/hooks")

	dry := f.rollback(cp, fsdir.RollbackOptions{Git: true, DryRun: true})
	require.False(t, f.Exists(".git/hooks"))
	res := f.backWithGit(cp)
	require.Equal(t, dry.Git, res.Git)
	require.Equal(t, []string{"these restored files can make git run code: .git/config, .git/hooks/pre-push"}, res.Warnings)
	require.Equal(t, "fetched", f.Git("show", "origin/main:a"))
	require.Empty(t, f.Git("status", "--short"))
}

func TestBrokenRepositoryIsMendedOnlyWhenAsked(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		for _, path := range []string{"HEAD", "refs", "objects"} {
			t.Run(path, func(t *testing.T) {
				f := format.repository(t)
				f.Git("pack-refs", "--all")
				before, cp := f.gitState(), f.save()
				f.Remove(".git/" + path)
				require.Contains(t, f.back(cp).Warnings[0], "the repository broken")
				require.NotEmpty(t, f.backWithGit(cp).Git[0].Summary)
				require.Equal(t, before, f.gitState())
			})
		}
	})
}

func TestObjectThatWasCutShortIsNamed(t *testing.T) {
	f := inRepository(t)
	cp := f.save()
	name := strings.TrimSpace(f.Git("rev-parse", "HEAD"))
	path := ".git/objects/" + name[:2] + "/" + name[2:]
	f.Remove(path)
	f.Write(path, "")
	require.Equal(t, []string{path}, pathsOf(f.rollback(cp, fsdir.RollbackOptions{Git: true}).Left))
}

func TestWithoutItsObjectsOnlyWhatGitStillHasIsRestored(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		f.Git("branch", "kept")
		f.Git("checkout", "-b", "lost")
		f.commit("b", "only here")
		f.Write("a", "stashed")
		f.Git("stash")
		f.Write("c", "only staged")
		f.Git("add", "c")
		f.addHugePack()
		cp := f.save()
		require.Len(t, cp.Warnings, 1)
		require.Contains(t, cp.Warnings[0], "the objects of .git are left out")
		require.Empty(t, f.save().Warnings)

		f.Git("checkout", "--force", "main")
		f.Git("branch", "-D", "kept", "lost")
		f.Git("stash", "clear")
		f.forgetUnreachable()
		res := f.rollback(cp, fsdir.RollbackOptions{Git: true})
		require.Subset(t, pathsOf(res.Left), []string{".git/HEAD", ".git/index", ".git/refs/heads/lost", ".git/refs/stash"})
		require.Equal(t, "  kept\n* main\n", f.Git("branch"))
		f.Git("fsck")

		fork, err := f.h.ForkWith(t.Context(), cp.ID, f.At("../fork"), fsdir.ForkOptions{Git: true})
		require.NoError(t, err)
		require.Equal(t, []string{".git"}, pathsOf(fork.Left))
		f.Remove(".git")
		require.Contains(t, f.rollback(cp, fsdir.RollbackOptions{}).Left[0].Reason, "the deleted repository cannot be brought back")
		require.Equal(t, []string{".git"}, pathsOf(f.rollback(cp, fsdir.RollbackOptions{Git: true}).Left))
		require.False(t, f.Exists(".git"))
	})
}

func TestBusyRepositoryIsLeft(t *testing.T) {
	for path, content := range map[string]string{"index.lock": "", "refs/heads/main.lock": "", "gc.pid": fmt.Sprint(os.Getpid(), " another-host")} {
		t.Run(path, func(t *testing.T) {
			f := inRepository(t)
			cp := f.save()
			f.commit("a", "second")
			f.Write(".git/"+path, content)
			folder := f.Sub(".git").Tree()
			res := f.rollback(cp, fsdir.RollbackOptions{Git: true})
			require.Equal(t, []string{".git"}, pathsOf(res.Left))
			require.Contains(t, res.Left[0].Reason, "git is busy")
			require.Equal(t, folder, f.Sub(".git").Tree())
			require.Equal(t, "first", f.Read("a"))
		})
	}
}

func TestGitsLocksAreHeldAndOneThatGitTakesFirstIsHeeded(t *testing.T) {
	for _, gitIsFirst := range []bool{false, true} {
		f, disk := onFaultFs(t)
		f.fakeRepository()
		cp := f.save()
		moved := strings.Repeat("b", 40) + "\n"
		f.Write(".git/refs/heads/main", moved)
		var held []bool
		commits := 0
		disk.Before = func(op faultfs.Op) error {
			if op.Name != "commit" {
				return nil
			}
			commits++
			if commits == commitIntent && gitIsFirst {
				f.Write(".git/refs/heads/main.lock", "git's")
			}
			if commits == commitApplying {
				held = []bool{vfs.Exists(f.Fs, f.At(".git/index.lock")), vfs.Exists(f.Fs, f.At(".git/refs/heads/main.lock"))}
			}
			return nil
		}
		res := f.rollback(cp, fsdir.RollbackOptions{Git: true})
		require.Equal(t, []bool{true, true}, held)
		require.False(t, vfs.Exists(f.Fs, f.At(".git/index.lock")))
		require.Equal(t, gitIsFirst, vfs.Exists(f.Fs, f.At(".git/refs/heads/main.lock")))
		require.Equal(t, gitIsFirst, f.Read(".git/refs/heads/main") == moved)
		require.Equal(t, gitIsFirst, len(res.Left) == 1)
		require.Equal(t, gitIsFirst, len(res.Git) == 0)
	}
}

func TestRefsStayIfTheirObjectsCannotBeWritten(t *testing.T) {
	if !testkit.Unprivileged(t) {
		return
	}
	f := inRepository(t)
	f.commit("a", "second")
	cp := f.save()
	f.Git("reset", "--hard", "HEAD~")
	f.forgetUnreachable()
	f.Chmod(".git/objects", 0o555)
	defer f.Chmod(".git/objects", 0o755)
	require.Equal(t, []string{".git"}, pathsOf(f.rollback(cp, fsdir.RollbackOptions{Git: true}).Left))
	f.Git("fsck")
}

func TestShallowHistoryComesBackWithItsEnd(t *testing.T) {
	origin := inRepository(t)
	origin.commit("a", "second")
	origin.Git("clone", "--template=", "--depth=1", "file://"+origin.Path, "../clone")
	f := origin.at("../clone")
	before, cp := f.gitState(), f.save()
	f.Remove(".git")
	f.Git("init")
	f.backWithGit(cp)
	require.Equal(t, before[:50], f.gitState()[:50])
}

func TestRevertWithGitTakesBackOneStepAndKeepsLaterWork(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		f.Git("branch", "idea")
		before := f.save()
		f.Git("branch", "-D", "idea")
		f.Git("tag", "junk")
		step := f.save()
		f.commit("a", "later")
		revert := func(opts fsdir.MergeOptions) error {
			_, err := f.h.Merge(t.Context(), f.Path, []fsdir.Branch{{From: step.ID, To: before.ID}}, opts)
			return err
		}
		require.NoError(t, revert(fsdir.MergeOptions{}))
		require.Equal(t, "* main\n", f.Git("branch"))

		f.Git("tag", "--force", "junk")
		conflict, ok := errors.AsType[*fsdir.ConflictError](revert(fsdir.MergeOptions{Git: true}))
		require.True(t, ok)
		require.Equal(t, []string{".git/refs/tags/junk"}, conflict.Paths)

		later := f.gitState()
		require.NoError(t, revert(fsdir.MergeOptions{Git: true, Force: true}))
		require.Equal(t, "  idea\n* main\n", f.Git("branch")+f.Git("tag"))
		require.Equal(t, "later", f.Git("show", "HEAD:a"))
		f.undo()
		require.Equal(t, later, f.gitState())

		_, err := f.h.Merge(t.Context(), f.Path, []fsdir.Branch{{From: before.ID, To: step.ID}}, fsdir.MergeOptions{Git: true})
		require.ErrorIs(t, err, store.ErrInvalid)
	})
}

func TestRevertWithGitBringsBackTheRepositoryThatItsStepRemoved(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		want, before := f.gitState(), f.save()
		f.Remove(".git")
		step := f.save()
		_, err := f.h.Merge(t.Context(), f.Path, []fsdir.Branch{{From: step.ID, To: before.ID}}, fsdir.MergeOptions{Git: true})
		require.NoError(t, err)
		require.Equal(t, want, f.gitState())
	})
}

func TestRevertOfARemovalNamesTheRepositoryThatIsThereOnlyIfItDiffers(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		before := f.save()
		f.Remove(".git")
		removal := []fsdir.Work{{Steps: []fsdir.Step{{From: before.ID, To: f.save().ID}}}}
		revert := func(opts fsdir.MergeOptions) []fsdir.Note {
			res, err := f.h.Revert(t.Context(), f.Path, removal, opts)
			require.NoError(t, err)
			return res.Left
		}
		require.Empty(t, revert(fsdir.MergeOptions{}))
		for _, opts := range []fsdir.MergeOptions{{}, {Git: true}, {DryRun: true}} {
			require.Empty(t, revert(opts), "it is back already")
		}

		f.Git("branch", "idea")
		differing := f.gitState()
		left := revert(fsdir.MergeOptions{})
		require.Len(t, left, 1)
		require.Contains(t, left[0].Reason, "branch idea created")
		require.Equal(t, differing, f.gitState())

		f.Remove(".git")
		f.Write(".git", "no repository")
		left = revert(fsdir.MergeOptions{})
		require.Len(t, left, 1)
		require.Contains(t, left[0].Reason, "something else is there now")
	})
}

func TestUndoRefusesToDropACommitMadeSince(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		cp := f.save()
		f.Git("commit", "--allow-empty", "-m", "rolled back")
		f.backWithGit(cp)
		f.Git("commit", "--allow-empty", "-m", "since")
		_, err := f.h.Undo(t.Context(), f.Path, fsdir.UndoOptions{})
		require.Equal(t, &fsdir.ConflictError{Paths: []string{".git/refs/heads/main"}}, err)
	})
}

func TestGitStateHeedsLeaveAndWithin(t *testing.T) {
	f := inRepository(t)
	f.Mkdir("sub")
	cp := f.save()
	f.Git("branch", "idea")
	require.Empty(t, f.rollback(cp, fsdir.RollbackOptions{Git: true, Leave: []string{".git"}}).Git)
	_, err := f.h.Rollback(t.Context(), f.Path, cp.ID, fsdir.RollbackOptions{Git: true, Within: "sub"})
	require.ErrorIs(t, err, fsdir.ErrOutsideFolder)
	require.Contains(t, f.Git("branch"), "idea")
}

func TestBranchThatHeadStaysOnIsNeverDeleted(t *testing.T) {
	inEachFormat(t, func(t *testing.T, format refFormat) {
		f := format.repository(t)
		before := f.save()
		f.Git("branch", "feature")
		step := f.save()
		f.Git("checkout", "feature")
		res, err := f.h.Merge(t.Context(), f.Path, []fsdir.Branch{{From: step.ID, To: before.ID}}, fsdir.MergeOptions{Git: true})
		require.NoError(t, err)
		require.Equal(t, []string{".git/refs/heads/feature"}, pathsOf(res.Left))

		f.commit("a", "on the feature")
		f.Git("worktree", "add", "../linked", "main")
		res = f.rollback(before, fsdir.RollbackOptions{Git: true})
		require.Equal(t, []string{".git/HEAD", ".git/index", ".git/refs/heads/feature"}, pathsOf(res.Left))
		require.Equal(t, "on the feature", f.Git("show", "HEAD:a"))
	})
}

func TestHooksThatAreASymlinkComeAndGo(t *testing.T) {
	f := inRepository(t)
	f.Write(".git/hooks/pre-push", "exit 1")
	folder := f.save()
	f.Remove(".git/hooks")
	f.Symlink("../scripts", ".git/hooks")
	require.Equal(t, "hooks changed", f.gitSummary(folder))
	f.backWithGit(folder)
	require.Equal(t, "exit 1", f.Read(".git/hooks/pre-push"))
	require.Contains(t, f.undo().Warnings[0], ".git/hooks")
	require.Contains(t, f.Tree()[".git/hooks"], "../scripts")
}

func TestPathsChooseTheRepositoriesThatAreRestored(t *testing.T) {
	f := inRepository(t)
	f.Git("clone", "--template=", ".", "nested")
	cp := f.save()
	f.Git("branch", "outer")
	f.at("nested").Git("branch", "inner")
	_, err := f.h.Rollback(t.Context(), f.Path, cp.ID, fsdir.RollbackOptions{Git: true, Paths: []string{"a"}})
	require.ErrorIs(t, err, store.ErrInvalid)
	for path, want := range map[string]fsdir.GitChange{"nested": {Path: "nested", Summary: "branch inner deleted"}, ".git": {Path: ".", Summary: "branch outer deleted"}} {
		require.Equal(t, []fsdir.GitChange{want}, f.rollback(cp, fsdir.RollbackOptions{Git: true, Paths: []string{path}}).Git)
	}
}
