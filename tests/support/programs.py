import subprocess


def run(*command, **options):
    """A program's output. If it fails, so does the test, with all that it printed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
