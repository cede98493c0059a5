import java.io.PrintWriter;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;
import opscope.Ops;
import org.apache.calcite.DataContext;
import org.apache.calcite.adapter.enumerable.EnumerableConvention;
import org.apache.calcite.adapter.enumerable.EnumerableRules;
import org.apache.calcite.linq4j.Enumerable;
import org.apache.calcite.linq4j.Linq4j;
import org.apache.calcite.plan.RelOptListener;
import org.apache.calcite.plan.RelOptRule;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.rules.CoreRules;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rel.type.RelDataTypeFactory;
import org.apache.calcite.schema.ScannableTable;
import org.apache.calcite.schema.SchemaPlus;
import org.apache.calcite.schema.impl.AbstractTable;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.tools.FrameworkConfig;
import org.apache.calcite.tools.Frameworks;
import org.apache.calcite.tools.Planner;
import org.apache.calcite.tools.Programs;

/**
 * Plans a many-way join over and over, with an op and a CPU clock around each firing of a rule,
 * under Java Flight Recorder. usage: Trial TABLES SECONDS FOLDER
 */
public final class Trial implements RelOptListener {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final int PLANNING = Ops.register("planning");

    private final Map<Class<?>, Account> accounts = new HashMap<>();
    private long token;
    private long firedAt;

    /** Rules of one class are one: stacks could not tell them apart. */
    private static final class Account {
        int op;
        long cpuNanos;
        long stacks;
    }

    private static final class Table extends AbstractTable implements ScannableTable {
        @Override
        public Enumerable<Object[]> scan(DataContext data) {
            return Linq4j.emptyEnumerable();
        }

        @Override
        public RelDataType getRowType(RelDataTypeFactory types) {
            return types.builder().add("ID", SqlTypeName.INTEGER).add("NEXT", SqlTypeName.INTEGER)
                .add("AMOUNT", SqlTypeName.INTEGER).build();
        }
    }

    @Override
    public void ruleAttempted(RuleAttemptedEvent event) {
        Class<?> rule = event.getRuleCall().getRule().getClass();
        Account account = accounts.computeIfAbsent(rule, type -> new Account());
        if (account.op == 0) {
            account.op = Ops.register(rule.getSimpleName());
        }
        if (event.isBefore()) {
            firedAt = THREADS.getCurrentThreadCpuTime();
            token = Ops.enter(account.op);
        } else {
            Ops.leave(token);
            account.cpuNanos += THREADS.getCurrentThreadCpuTime() - firedAt;
        }
    }

    @Override
    public void relEquivalenceFound(RelEquivalenceEvent event) { }

    @Override
    public void ruleProductionSucceeded(RuleProductionEvent event) { }

    @Override
    public void relDiscarded(RelDiscardedEvent event) { }

    @Override
    public void relChosen(RelChosenEvent event) { }

    private static FrameworkConfig configure(int tables) {
        SchemaPlus schema = Frameworks.createRootSchema(true);
        for (int i = 0; i < tables; i++) {
            schema.add("T" + i, new Table());
        }
        List<RelOptRule> rules = new ArrayList<>(EnumerableRules.ENUMERABLE_RULES);
        rules.addAll(List.of(CoreRules.JOIN_COMMUTE, CoreRules.FILTER_INTO_JOIN,
            CoreRules.PROJECT_MERGE, CoreRules.FILTER_PROJECT_TRANSPOSE, CoreRules.SORT_REMOVE));
        return Frameworks.newConfigBuilder().defaultSchema(schema)
            .programs(Programs.ofRules(rules)).build();
    }

    private static String query(int tables) {
        StringBuilder sql = new StringBuilder("select t0.id, t1.amount from t0");
        for (int i = 1; i < tables; i++) {
            sql.append(String.format(" join t%d on t%d.\"NEXT\" = t%d.id", i, i - 1, i));
        }
        return sql.append(" where t0.amount > 10 order by t0.id").toString();
    }

    /** Returns the CPU time that it took. `listener` may be null. */
    private static long planFor(int tables, double seconds, Trial listener) throws Exception {
        FrameworkConfig config = configure(tables);
        long start = THREADS.getCurrentThreadCpuTime();
        while (THREADS.getCurrentThreadCpuTime() - start < seconds * 1e9) {
            try (Planner planner = Frameworks.getPlanner(config)) {
                RelNode rel = planner.rel(planner.validate(planner.parse(query(tables)))).project();
                if (listener != null) {
                    rel.getCluster().getPlanner().addListener(listener);
                }
                planner.transform(0, rel.getTraitSet().replace(EnumerableConvention.INSTANCE), rel);
            }
        }
        return THREADS.getCurrentThreadCpuTime() - start;
    }

    /** A stack counts for a rule if any frame is of its class. Returns the total. */
    private long countStacks(Path recording) throws Exception {
        long total = 0;
        for (RecordedEvent event : RecordingFile.readAllEvents(recording)) {
            Set<String> classes = new HashSet<>();
            for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                classes.add(frame.getMethod().getType().getName());
            }
            if (classes.contains("Trial")) {
                total++;
                accounts.forEach(
                    (rule, account) -> account.stacks += classes.contains(rule.getName()) ? 1 : 0);
            }
        }
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        int tables = Integer.parseInt(arguments[0]);
        double seconds = Double.parseDouble(arguments[1]);
        Path stacks = Path.of(arguments[2], "stacks.jfr");
        Trial trial = new Trial();
        long cpuNanos;

        Ops.whyUnavailable().ifPresent(why -> {
            throw new IllegalStateException(why);
        });
        planFor(tables, seconds / 2, null);
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(2));
            recording.start();
            long planning = Ops.enter(PLANNING);
            cpuNanos = planFor(tables, seconds, trial);
            Ops.leave(planning);
            recording.stop();
            recording.dump(stacks);
        }
        try (PrintWriter out = new PrintWriter(Path.of(arguments[2], "rules.tsv").toFile())) {
            out.printf("planning\t%d\t%d%n", cpuNanos, trial.countStacks(stacks));
            trial.accounts.forEach((rule, account) ->
                out.printf("%s\t%d\t%d%n", rule.getSimpleName(), account.cpuNanos, account.stacks));
        }
    }
}
