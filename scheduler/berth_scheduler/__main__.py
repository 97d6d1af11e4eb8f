from berth.component.flags import run_alone
from berth_scheduler.flags import scheduler

if __name__ == "__main__":
    run_alone(scheduler)
