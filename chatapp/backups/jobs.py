import time
from datetime import timedelta

from django.conf import settings

from chatapp.backups import folder
from chatapp.backups.archive import BackupError
from chatapp.backups.writing import back_up
from chatapp.base.jobs.registry import job
from chatapp.monitoring import alerts


@job("backups.scheduled", every=timedelta(minutes=10))
def back_up_if_due() -> None:
    """The folder is the record, so a restart neither skips a backup nor repeats one."""
    if not (hours := settings.CONFIG.backup_hours):
        alerts.report("backup", None)
        return
    ages = (time.time() - path.stat().st_mtime for path in folder.existing(folder.SCHEDULED))
    if any(0 <= age < hours * 3600 for age in ages):
        return
    try:
        lost = back_up(path := folder.new_path(folder.SCHEDULED)).lost_uploads
    except BackupError as error:
        alerts.report("backup", f"The scheduled backup failed. {error}")
        return
    if lost:  # and the older backups may be all that has them
        text = f"Uploads are missing from the storage ({len(lost):,}), so old backups are kept."
        alerts.report("backup", text)
        return
    alerts.report("backup", None)
    folder.prune(folder.SCHEDULED, settings.CONFIG.backup_keep, path)
