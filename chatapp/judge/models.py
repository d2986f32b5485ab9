from django.db import models


class Trial(models.Model):
    """How one model did on one question's examples."""

    model = models.CharField(max_length=200)  # its name, for admins
    model_key = models.CharField(max_length=16)
    question = models.CharField(max_length=50)
    version = models.CharField(max_length=16)  # of the question
    passed = models.BooleanField(default=False)
    right = models.PositiveIntegerField(default=0)
    threshold = models.FloatField(default=0)
    error = models.TextField(blank=True)  # why it could not be asked
    tried_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["model_key", "question"], name="judge_one_trial")
        ]

    def __str__(self) -> str:
        return f"{self.model} on {self.question}"
